// Finds out whether arrays share memory.

#ifndef MATLOWER_PYTHON_DISPATCH_OVERLAP_H_
#define MATLOWER_PYTHON_DISPATCH_OVERLAP_H_

#include <cstdint>

#include "absl/types/span.h"
#include "cc/runtime/batch_runner.h"
#include "python/dispatch/numpy_api.h"

namespace matlower::python {

enum class Overlap : uint8_t { kNone, kItemByItem, kAnyhow };

// How the last operand lies among the others, judging by their bounds.
Overlap OverlapOfLast(absl::Span<const BatchOperand> operands);

// Whether `other` is an array that has a byte of `array`, or is a nested list
// or tuple of arrays of which one has.
bool SharesMemory(PyArrayObject* array, PyObject* other);

// Whether two of an array's elements may be in one place.
bool MayOverlapItself(PyArrayObject* array);

}  // namespace matlower::python

#endif  // MATLOWER_PYTHON_DISPATCH_OVERLAP_H_
