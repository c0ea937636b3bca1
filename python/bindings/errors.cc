#include <string_view>

#include "absl/status/status.h"
#include "pybind11/pybind11.h"
#include "python/bindings/bindings.h"

namespace matlower::python {
namespace {

namespace py = pybind11;

const char* ErrorClass(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kDataLoss:
      return "ParseError";
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kOutOfRange:
      return "InvalidValueError";
    case absl::StatusCode::kNotFound:
      return "UnknownNameError";
    case absl::StatusCode::kUnimplemented:
      return "UnsupportedError";
    case absl::StatusCode::kAborted:
      return "RunError";
    case absl::StatusCode::kResourceExhausted:
      return "OutOfMemoryError";
    default:
      return "CompileError";
  }
}

}  // namespace

py::str ToText(std::string_view bytes) {
  return py::reinterpret_steal<py::str>(PyUnicode_DecodeUTF8(
      bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace"));
}

void Raise(const char* error_class, std::string_view message) {
  const py::object type =
      py::module_::import("matlower.errors").attr(error_class);
  const py::str text = ToText(message);
  const auto error = py::reinterpret_steal<py::object>(SleepingAtExit(
      [&] { return PyObject_CallOneArg(type.ptr(), text.ptr()); }));
  if (error) py::set_error(type, error);
  throw py::error_already_set();
}

void RaiseIfError(const absl::Status& status) {
  if (!status.ok()) Raise(ErrorClass(status.code()), status.message());
}

}  // namespace matlower::python
