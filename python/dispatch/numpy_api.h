// NumPy's C API, with one table of functions for all the files of this folder.
// The file that defines MATLOWER_OWNS_NUMPY_API holds the table and fills it.

#ifndef MATLOWER_PYTHON_DISPATCH_NUMPY_API_H_
#define MATLOWER_PYTHON_DISPATCH_NUMPY_API_H_

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL matlower_numpy_api
#ifndef MATLOWER_OWNS_NUMPY_API
#define NO_IMPORT_ARRAY
#endif

#include "Python.h"             // IWYU pragma: export
#include "numpy/arrayobject.h"  // IWYU pragma: export

namespace matlower::python {

inline PyArrayObject* AsArray(PyObject* object) {
  return reinterpret_cast<PyArrayObject*>(object);
}

}  // namespace matlower::python

#endif  // MATLOWER_PYTHON_DISPATCH_NUMPY_API_H_
