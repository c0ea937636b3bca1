#include "pybind11/pybind11.h"
#include "python/bindings/bindings.h"

// The linker sends this library's calls of __cxa_atexit here, so that its
// static objects, LLVM's above all, are never destroyed. A daemon thread may
// still be compiling while the process exits.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __wrap___cxa_atexit(void (* /*destructor*/)(void*),
                                   void* /*object*/, void* /*library*/) {
  return 0;
}

PYBIND11_MODULE(_native, native) {
  native.doc() = "matlower's C++ libraries. Use them through the package.";
  matlower::python::BindModules(native);
  matlower::python::BindLinalg(native);
  matlower::python::BindDispatch(native);
}
