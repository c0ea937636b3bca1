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

bool StandsAlone(const MatrixMultiply& call, const Target& target) {
  const auto is_loaded = [](const llvm::Value* operand) {
    if (const auto* transpose = llvm::dyn_cast<MatrixTranspose>(operand))
      operand = transpose->input();
    return llvm::isa<llvm::LoadInst, MatrixLoad>(operand);
  };
  const llvm::Value* user = call.hasOneUse() ? call.user_back() : nullptr;
  if (llvm::isa_and_nonnull<MatrixTranspose>(user) && user->hasOneUse())
    user = user->user_back();
  return target.HasMasksAndPermutes() && is_loaded(call.lhs()) &&
         is_loaded(call.rhs()) &&
         llvm::isa_and_nonnull<llvm::StoreInst, MatrixStore>(user);
}

int LanesOf(const ProductMeaning& product, const Target& target) {
  return target.Lanes(product.call->getType()->getScalarType());
}

}  // namespace matlower
