// Copies a long nested list into one array, so that a kernel can take it whole
// and a call need not guard each of its members.

#ifndef MATLOWER_PYTHON_DISPATCH_PACK_H_
#define MATLOWER_PYTHON_DISPATCH_PACK_H_

#include <cstdint>

#include "pybind11/pytypes.h"

namespace matlower::python {

struct Packed {
  pybind11::object array;  // Null if the list cannot be packed.
  // A tuple of the type of each level, and then that of the leaves, which is
  // None for a mix of ints and floats.
  pybind11::object kinds;
};

// Takes lists and tuples whose members are alike at each level, and which have
// more than `few` leaves: numbers, or dense arrays of one shape and type.
Packed Pack(PyObject* list, int64_t few);

}  // namespace matlower::python

#endif  // MATLOWER_PYTHON_DISPATCH_PACK_H_
