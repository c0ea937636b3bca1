// Costs for rewrites that compare expressions before any layout or kernel is
// known. They count as if each register held one element.

#ifndef MATLOWER_CC_COST_ALGEBRA_H_
#define MATLOWER_CC_COST_ALGEBRA_H_

#include <cstdint>

#include "cc/ir/matrix_ops.h"
#include "cc/target/core_model.h"

namespace matlower {

// The cycles to move `elements` to new places, as a transpose does.
inline double RearrangeCycles(int64_t elements, const CoreModel& core) {
  return static_cast<double>(elements) / core.stores_per_cycle;
}

// Whether the kernel for a product of shape `result` has to rearrange an
// operand. It loads columns of the left operand, and single elements of the
// right one. A product that gives a row is run as its transpose.
inline bool RearrangesOperand(Shape result, bool is_left, bool is_transposed) {
  return result.rows == 1 ? !is_left && !is_transposed
                          : is_left && is_transposed;
}

// All bracketings of a chain run on the same multipliers, so their counts rank
// them as their cycles would.
inline double Multiplications(Shape lhs, int64_t cols) {
  return static_cast<double>(lhs.size()) * static_cast<double>(cols);
}

}  // namespace matlower

#endif  // MATLOWER_CC_COST_ALGEBRA_H_
