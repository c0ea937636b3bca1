#include "cc/planner/product/factors.h"

#include <cstdint>

#include "cc/planner/product/inner_step.h"
#include "cc/planner/product/tile_kernel.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/Operator.h"

namespace matlower {
namespace {

// Whether `value` is only ever a factor. The sign of a zero term can't change a
// sum that is never -0.
bool IsOnlyMultiplied(const llvm::Value& value, int depth = 0) {
  return llvm::all_of(value.users(), [&](const llvm::User* user) {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(user);
    if (call == nullptr) return false;
    const bool passes_on =
        llvm::isa<MatrixTranspose>(call) ||
        call->getIntrinsicID() == llvm::Intrinsic::arithmetic_fence;
    return llvm::isa<MatrixMultiply>(call) ||
           (passes_on && depth < 2 && IsOnlyMultiplied(*call, depth + 1));
  });
}

}  // namespace

Product DescribeProduct(MatrixMultiply& call, bool allow_contract) {
  Product product;
  product.call = &call;
  product.depth = call.depth();
  if (llvm::isa<llvm::FPMathOperator>(call)) {
    product.flags = call.getFastMathFlags();
    if (allow_contract) product.flags.setAllowContract();
    const llvm::Function& function = *call.getFunction();
    product.has_default_zeros =
        !function.hasFnAttribute(llvm::Attribute::StrictFP) &&
        function.getDenormalMode(
            call.getType()->getScalarType()->getFltSemantics()) ==
            llvm::DenormalMode::getIEEE();
    product.starts_from_zero =
        !product.flags.noSignedZeros() &&
        !(product.has_default_zeros && IsOnlyMultiplied(call));
  }
  if (product.flags.allowContract())
    product.inner = InnerStep::kFusedMultiplyAdd;
  return product;
}

bool ReadsNarrowOperands(const Product& product, const Target& target) {
  return HasDotKernel(product, target) || SuitsTiles(product, target);
}

bool IsTransposedPart(const MatrixMultiply& call, const Access& part) {
  return part.extent.rows > 1 && (call.shape().rows == 1 || part.row_step != 1);
}

Factors FactorsOf(const MatrixMultiply& call, const Access& part) {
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

int LanesOf(const Product& product, const Target& target) {
  return target.Lanes(product.call->getType()->getScalarType());
}

}  // namespace matlower
