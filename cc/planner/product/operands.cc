#include "cc/planner/product/operands.h"

#include <cstdint>

#include "cc/plan/inner_step.h"
#include "cc/planner/product/tile_kernel.h"

namespace matlower {
bool ReadsNarrowOperands(const ProductMeaning& product, const Target& target) {
  return LikelyInnerStep(product, target).IsDot() ||
         SuitsTiles(product, target);
}

Operands OperandsOf(const MatrixMultiply& call, const Access& part) {
  const int64_t rows = call.shape().rows;
  const int64_t depth = call.depth();
  const bool transposed = IsTransposedPart(call, part);
  const Shape extent = transposed ? part.extent.Transposed() : part.extent;
  const Access lhs =
      Access::Of({extent.rows, depth}, part.offset % rows, 1, rows);
  const Access rhs =
      Access::Of({depth, extent.cols}, part.offset / rows * depth, 1, depth);
  if (transposed)
    return {call.rhs(), rhs.Transposed(), call.lhs(), lhs.Transposed()};
  return {call.lhs(), lhs, call.rhs(), rhs};
}

int LanesOf(const ProductMeaning& product, const Target& target) {
  return target.Lanes(product.call->getType()->getScalarType());
}

}  // namespace matlower
