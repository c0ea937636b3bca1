#include "python/dispatch/results.h"

#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "pybind11/pybind11.h"
#include "python/bindings/bindings.h"
#include "python/dispatch/numpy_api.h"
#include "python/dispatch/objects.h"
#include "python/dispatch/operands.h"

namespace matlower::python {
namespace {

namespace py = pybind11;

// NumPy takes longer to make and free a result up to this size than it is
// worth.
constexpr int64_t kRecycledBytes = 8192;

void Join(Shape leading, Shape core, ShapeBuffer& shape) {
  for (const int64_t extent : leading) shape.Add(extent);
  for (const int64_t extent : core) shape.Add(extent);
}

}  // namespace

std::string ToString(Shape shape) {
  return absl::StrCat("(", absl::StrJoin(shape, ", "),
                      shape.size() == 1 ? ",)" : ")");
}

Result::Result(py::handle record)
    : type_(reinterpret_cast<PyArray_Descr*>(record.attr("dtype").ptr())),
      shape_(ToVector<int64_t>(record.attr("shape"))),
      has_rows_(record.attr("has_rows").cast<bool>()),
      is_handed_over_(record.attr("is_handed_over").cast<bool>()),
      is_hidden_(record.attr("is_hidden").cast<bool>()) {
  int64_t bytes = PyDataType_ELSIZE(type_);
  for (const int64_t extent : shape_) bytes *= extent;
  is_small_ = bytes <= kRecycledBytes;
}

py::object Result::Allocate(Shape leading) const {
  ShapeBuffer shape;
  Join(leading, shape_, shape);
  Py_INCREF(type_);
  return StealOrThrow(PyArray_NewFromDescr(&PyArray_Type, type_, shape.size(),
                                           shape.span().data(), nullptr,
                                           nullptr, 0, nullptr));
}

py::object Result::AllocateAndKeep() const {
  py::object array = Allocate({});
  // Dropped last: a weak reference's callback can call this function again.
  const py::object oldest =
      std::exchange(recent_[1], std::exchange(recent_[0], array));
  return array;
}

PyArrayObject* Result::Check(PyObject* out, Shape leading) const {
  if (!PyArray_Check(out)) {
    Raise("InvalidTypeError",
          absl::StrCat("out= takes NumPy arrays, not ", Py_TYPE(out)->tp_name));
  }
  PyArrayObject* array = AsArray(out);
  if (!PyArray_ISWRITEABLE(array)) {
    Raise("InvalidValueError", "the out= array is read-only");
  }
  ShapeBuffer wanted;
  Join(leading, shape_, wanted);
  const Shape shape =
      absl::MakeConstSpan(PyArray_DIMS(array), PyArray_NDIM(array));
  if (!AreEqual(shape, wanted.span())) {
    Raise("ShapeError",
          absl::StrCat("the out= array has shape ", ToString(shape),
                       ", but the result has ", ToString(wanted.span())));
  }
  PyArray_Descr* type = PyArray_DESCR(array);
  if (type != type_ &&
      PyArray_CanCastTypeTo(type_, type, NPY_SAME_KIND_CASTING) == 0) {
    Raise("InvalidTypeError",
          absl::StrCat("cannot cast the result from ", type_->typeobj->tp_name,
                       " to the out= array's ", type->typeobj->tp_name));
  }
  return array;
}

}  // namespace matlower::python
