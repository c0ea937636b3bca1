// What the source files of the extension `matlower._native` share.

#ifndef MATLOWER_PYTHON_BINDINGS_BINDINGS_H_
#define MATLOWER_PYTHON_BINDINGS_BINDINGS_H_

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pybind11/pybind11.h"
#include "python/bindings/gil.h"

namespace matlower::python {

// Each adds one file's classes and functions to the extension.
void BindModules(pybind11::module_& native);
void BindLinalg(pybind11::module_& native);
void BindDispatch(pybind11::module_& native);

// Decodes UTF-8, replacing what is not: names in IR can be any bytes.
pybind11::str ToText(std::string_view bytes);

// Throws the exception `matlower.errors.<error_class>`. Needs the GIL.
[[noreturn]] void Raise(const char* error_class, std::string_view message);

// The one place where a status becomes an exception. Needs the GIL.
void RaiseIfError(const absl::Status& status);

template <typename T>
T ValueOrRaise(absl::StatusOr<T> result) {
  RaiseIfError(result.status());
  return *std::move(result);
}

// Runs `work`, which returns a StatusOr, while other Python threads go on.
template <typename Work>
auto WithoutGil(Work work) {
  return ValueOrRaise([&] {
    const ReleasedGil released;
    return work();
  }());
}

}  // namespace matlower::python

#endif  // MATLOWER_PYTHON_BINDINGS_BINDINGS_H_
