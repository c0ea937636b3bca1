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

const llvm::Value* BeforeWidening(const llvm::Value* operand) {
  const llvm::CastInst* cast = FindWidening(operand);
  return cast == operand ? cast->getOperand(0) : operand;
}

// The cycles for a rectangle of the product, or of its transpose.
double CyclesOf(const Product& product, Shape part, bool transposed,
                const Target& target) {
  const MatrixMultiply& call = *product.call;
  // A transpose in another block is most likely made ahead of a loop.
  const auto is_transpose = [&](const llvm::Value* operand) {
    const auto* transpose = llvm::dyn_cast<MatrixTranspose>(operand);
    return transpose != nullptr && transpose->getParent() == call.getParent();
  };
  const bool lhs_along_depth = is_transpose(BeforeWidening(call.lhs()));
  const bool rhs_along_depth =
      !llvm::isa<MatrixTranspose>(BeforeWidening(call.rhs()));
  return BestKernel(
             {.result = part,
              .lanes = LanesOf(product, target),
              .lhs_is_across = transposed ? rhs_along_depth : lhs_along_depth,
              .lies_along_depth = lhs_along_depth && rhs_along_depth},
             WithLikelyInnerStep(product, target), target)
      .cycles;
}

// Whether `value` is only ever a factor. The sign of a zero term can't change a
// sum that starts from +0, in the default rounding mode.
bool IsOnlyMultiplied(const llvm::Value& value, int depth = 0) {
  return llvm::all_of(value.users(), [&](const llvm::User* user) {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(user);
    if (call == nullptr ||
        call->getFunction()->hasFnAttribute(llvm::Attribute::StrictFP))
      return false;
    const bool passes_on =
        llvm::isa<MatrixTranspose>(call) ||
        call->getIntrinsicID() == llvm::Intrinsic::arithmetic_fence;
    return llvm::isa<MatrixMultiply>(call) ||
           (passes_on && depth < 2 && IsOnlyMultiplied(*call, depth + 1));
  });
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
    product.starts_from_zero =
        !product.flags.noSignedZeros() && !IsOnlyMultiplied(call);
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

bool IsFasterTransposed(const Product& product, ReadAs read_as,
                        const Target& target) {
  const MatrixMultiply& call = *product.call;
  const Shape shape = call.shape();
  if (shape.IsVector()) return false;
  // (A Bᵀ)ᵀ is B Aᵀ, which has no more to pack.
  if (SuitsTiles(product, target))
    return read_as == ReadAs::kTransposed &&
           llvm::isa<MatrixTranspose>(call.rhs());
  const int lanes = LanesOf(product, target);
  const double direct = CyclesOf(product, shape, false, target);
  const double transposed = CyclesOf(product, shape.Transposed(), true, target);
  if (read_as == ReadAs::kTransposed) {
    return kMargin * transposed <
           direct + TransposeCycles(shape.Transposed(), lanes, target);
  }
  const double turning_back =
      read_as == ReadAs::kEitherWay ? 0 : TransposeCycles(shape, lanes, target);
  return direct > kMinCycles && transposed + turning_back < kMargin * direct;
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
  const double direct = CyclesOf(product, call.shape(), false, target);
  if (direct < kMinCycles) return {};

  llvm::SmallVector<int64_t, 4> best;
  double best_cycles = kMargin * direct;
  const int64_t vectors = llvm::divideCeilSigned(size, lanes);
  for (int64_t count = 2; count <= std::min(kMaxBands, vectors); ++count) {
    llvm::SmallVector<int64_t, 4> ends;
    double cycles = CopyCycles(call.shape(), lanes, target);
    for (int64_t band = 1, start = 0; band <= count; ++band) {
      const int64_t end = std::min(size, vectors * band / count * lanes);
      cycles += CyclesOf(product, {end - start, end}, false, target) +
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
