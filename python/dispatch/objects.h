// Owns Python objects, and calls them in a way that survives the interpreter's
// exit.

#ifndef MATLOWER_PYTHON_DISPATCH_OBJECTS_H_
#define MATLOWER_PYTHON_DISPATCH_OBJECTS_H_

#include <vector>

#include "absl/container/inlined_vector.h"
#include "pybind11/pybind11.h"
#include "python/bindings/gil.h"

namespace matlower::python {

// Objects that must outlive a call, even if another thread drops them.
using Owned = absl::InlinedVector<pybind11::object, 16>;

inline pybind11::object Borrow(PyObject* object) {
  return pybind11::reinterpret_borrow<pybind11::object>(object);
}

inline pybind11::object Steal(PyObject* object) {
  return pybind11::reinterpret_steal<pybind11::object>(object);
}

inline pybind11::object StealOrThrow(PyObject* object) {
  if (object == nullptr) throw pybind11::error_already_set();
  return Steal(object);
}

inline pybind11::object Apply(pybind11::handle function,
                              const pybind11::tuple& arguments) {
  return StealOrThrow(SleepingAtExit(
      [&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); }));
}

template <typename... Arguments>
pybind11::object CallMethod(pybind11::handle self, const char* name,
                            const Arguments&... arguments) {
  return Apply(self.attr(name), pybind11::make_tuple(arguments...));
}

template <typename T>
std::vector<T> ToVector(pybind11::handle numbers) {
  std::vector<T> result;
  for (const pybind11::handle number : numbers) {
    result.push_back(number.cast<T>());
  }
  return result;
}

}  // namespace matlower::python

#endif  // MATLOWER_PYTHON_DISPATCH_OBJECTS_H_
