#include "cc/plan/product_form.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "cc/plan/cost_model.h"
#include "cc/plan/inner_step.h"
#include "cc/plan/tile_kernel.h"
#include "llvm/IR/Operator.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

// A shorter product is bound by latency, which the model leaves out.
constexpr double kMinCycles = 100;
// The other forms give up the fused epilogue, so they must win by this much.
constexpr double kMargin = 0.9;
// Each band is a kernel of its own, and further ones save little.
constexpr int64_t kMaxBands = 4;

int LanesOf(const Product& product, const Target& target) {
  return target.Lanes(product.call->getType()->getScalarType());
}

bool IsTransposeOf(const llvm::Value* value, const llvm::Value* other,
                   Shape shape) {
  const auto* transpose = llvm::dyn_cast<MatrixTranspose>(value);
  return transpose != nullptr && transpose->input() == other &&
         transpose->input_shape() == shape;
}

}  // namespace

Product DescribeProduct(MatrixMultiply& call, bool allow_contract) {
  Product product;
  product.call = &call;
  product.depth = call.depth();
  if (llvm::isa<llvm::FPMathOperator>(call)) {
    product.flags = call.getFastMathFlags();
    if (allow_contract) product.flags.setAllowContract();
  }
  if (product.flags.allowContract())
    product.inner = InnerStep::kFusedMultiplyAdd;
  return product;
}

bool ReadsNarrowOperands(const Product& product, const Target& target) {
  return HasDotKernel(product, target) || SuitsTiles(product, target);
}

Factors FactorsOf(const MatrixMultiply& call, const Access& part) {
  const int64_t rows = call.shape().rows;
  const int64_t depth = call.depth();
  const bool transposed =
      part.extent.rows > 1 && (rows == 1 || part.row_step != 1);
  const Shape extent = transposed ? part.extent.Transposed() : part.extent;
  const Access lhs =
      Access::Of({extent.rows, depth}, part.offset % rows, 1, rows);
  const Access rhs =
      Access::Of({depth, extent.cols}, part.offset / rows * depth, 1, depth);
  if (transposed)
    return {call.rhs(), rhs.Transposed(), call.lhs(), lhs.Transposed()};
  return {call.lhs(), lhs, call.rhs(), rhs};
}

bool IsFasterTransposed(const Product& product, const Target& target) {
  const MatrixMultiply& call = *product.call;
  if (call.shape().IsVector() || ReadsNarrowOperands(product, target))
    return false;
  const int lanes = LanesOf(product, target);
  double direct = ProductCycles(call.shape(), lanes, product, target);
  if (llvm::isa<MatrixTranspose>(call.lhs())) {
    direct += TransposeCycles(call.lhs_shape(), lanes, target);
  }
  double transposed =
      ProductCycles(call.shape().Transposed(), lanes, product, target) +
      TransposeCycles(call.shape(), lanes, target);
  if (!llvm::isa<MatrixTranspose>(call.rhs())) {
    transposed += TransposeCycles(call.rhs_shape().Transposed(), lanes, target);
  }
  return direct > kMinCycles && transposed < kMargin * direct;
}

llvm::SmallVector<int64_t, 4> SymmetricBands(const Product& product,
                                             const Target& target) {
  const MatrixMultiply& call = *product.call;
  const int64_t size = call.shape().rows;
  if (size != call.shape().cols || ReadsNarrowOperands(product, target) ||
      (!IsTransposeOf(call.lhs(), call.rhs(), call.rhs_shape()) &&
       !IsTransposeOf(call.rhs(), call.lhs(), call.lhs_shape()))) {
    return {};
  }
  const int lanes = LanesOf(product, target);
  const double direct = ProductCycles(call.shape(), lanes, product, target);
  if (direct < kMinCycles) return {};

  llvm::SmallVector<int64_t, 4> best;
  double best_cycles = kMargin * direct;
  const int64_t vectors = llvm::divideCeilSigned(size, lanes);
  for (int64_t count = 2; count <= std::min(kMaxBands, vectors); ++count) {
    llvm::SmallVector<int64_t, 4> ends;
    double cycles = CopyCycles(call.shape(), lanes, target);
    for (int64_t band = 1, start = 0; band <= count; ++band) {
      const int64_t end = std::min(size, vectors * band / count * lanes);
      cycles += ProductCycles({end - start, end}, lanes, product, target) +
                TransposeCycles({start, end - start}, lanes, target);
      ends.push_back(start = end);
    }
    if (cycles < best_cycles) {
      best = std::move(ends);
      best_cycles = cycles;
    }
  }
  return best;
}

}  // namespace matlower
