#include "cc/planner/fusion/grouped_operand.h"

#include <cstdint>

#include "cc/plan/inner_step.h"
#include "llvm/ADT/STLExtras.h"

namespace matlower {

bool ReadGroups(Step& step, int node, const Target& target) {
  if (!step.product || step.product->lhs.node != node) return false;
  Product& product = *step.product;
  Node& lhs = step.nodes[node];
  const auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(lhs.value);
  const Shape shape = lhs.access.extent;
  // Only with both casts right at the product is the dot kernel certain.
  if (shuffle == nullptr || lhs.widening != product.meaning.call->lhs() ||
      !llvm::isa<llvm::CastInst>(product.meaning.call->rhs()) ||
      !LikelyInnerStep(product.meaning, target).IsDot() ||
      product.lhs.is_grouped || !shuffle->getType()->isIntOrIntVectorTy(8) ||
      shuffle->changesLength() ||
      lhs.access != Access::Whole(product.meaning.call->lhs_shape()) ||
      shape.cols % 4 != 0) {
    return false;
  }
  for (const auto& [lane, source] :
       llvm::enumerate(shuffle->getShuffleMask())) {
    const int64_t row = static_cast<int64_t>(lane) % shape.rows;
    const int64_t k = static_cast<int64_t>(lane) / shape.rows;
    if (source != (k / 4 * shape.rows + row) * 4 + k % 4) return false;
  }
  product.lhs.is_grouped = true;
  lhs.value = shuffle->getOperand(0);
  lhs.access = Access::Whole({4 * shape.rows, shape.cols / 4});
  return true;
}

}  // namespace matlower
