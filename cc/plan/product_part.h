// Tells which way round a step computes its product.

#ifndef MATLOWER_CC_PLAN_PRODUCT_PART_H_
#define MATLOWER_CC_PLAN_PRODUCT_PART_H_

#include "cc/ir/matrix_ops.h"
#include "cc/plan/access.h"

namespace matlower {

// `part` is a rectangle of `call`'s result, or the transpose of one.
inline bool IsTransposedPart(const MatrixMultiply& call, const Access& part) {
  return part.extent.rows > 1 && (call.shape().rows == 1 || part.row_step != 1);
}

}  // namespace matlower

#endif  // MATLOWER_CC_PLAN_PRODUCT_PART_H_
