#include "pybind11/pybind11.h"
#include "python/bindings/bindings.h"

PYBIND11_MODULE(_native, native) {
  native.doc() = "matlower's C++ libraries. Use them through the package.";
  matlower::python::BindModules(native);
  matlower::python::BindLinalg(native);
  matlower::python::BindDispatch(native);
}
