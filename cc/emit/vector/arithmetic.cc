#include "cc/emit/vector/arithmetic.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cc/emit/vector/shuffles.h"
#include "cc/plan/inner_step.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IntrinsicsAArch64.h"
#include "llvm/IR/IntrinsicsX86.h"

namespace matlower {
namespace {

namespace id = llvm::Intrinsic;

// The three are for 128, 256 and 512 bits.
using ByWidth = std::array<id::ID, 3>;
constexpr ByWidth kPmaddwd{id::x86_sse2_pmadd_wd, id::x86_avx2_pmadd_wd,
                           id::x86_avx512_pmaddw_d_512};
constexpr ByWidth kVpdpwssd{id::x86_avx512_vpdpwssd_128,
                            id::x86_avx512_vpdpwssd_256,
                            id::x86_avx512_vpdpwssd_512};
constexpr ByWidth kVpdpbusd{id::x86_avx512_vpdpbusd_128,
                            id::x86_avx512_vpdpbusd_256,
                            id::x86_avx512_vpdpbusd_512};
constexpr ByWidth kVdpbf16ps{id::x86_avx512bf16_dpbf16ps_128,
                             id::x86_avx512bf16_dpbf16ps_256,
                             id::x86_avx512bf16_dpbf16ps_512};

bool IsSigned(const Node& operand) {
  return llvm::isa_and_nonnull<llvm::SExtInst>(operand.widening);
}

}  // namespace

Arithmetic::Arithmetic(llvm::IRBuilderBase& builder,
                       const ProductMeaning& meaning)
    : builder_(builder),
      meaning_(meaning),
      inner_(PlainInnerStep(meaning)),
      element_(meaning.element()) {}

Arithmetic::Arithmetic(llvm::IRBuilderBase& builder, const Step& step)
    : Arithmetic(builder, step.product->meaning) {
  inner_ = step.product->kernel.inner;
  lhs_signed_ = IsSigned(step.Operand(Role::kLhs));
  rhs_signed_ = IsSigned(step.Operand(Role::kRhs)) != inner_.offsets_rhs;
}

llvm::Value* Arithmetic::Zero(size_t width) const {
  return llvm::Constant::getNullValue(
      llvm::FixedVectorType::get(element_, width));
}

llvm::Value* Arithmetic::Add(llvm::Value* a, llvm::Value* b) const {
  return element_->isIntegerTy() ? builder_.CreateAdd(a, b)
                                 : builder_.CreateFAddFMF(a, b, meaning_.flags);
}

llvm::Value* Arithmetic::Merge(llvm::Value* a, llvm::Value* b) const {
  if (element_->isIntegerTy()) return Add(a, b);
  // The back end would otherwise chain the partial sums into one again.
  llvm::Value* first = builder_.CreateArithmeticFence(a, a->getType());
  return Add(first, builder_.CreateArithmeticFence(b, b->getType()));
}

bool Arithmetic::IsUnfusedByChoice() const {
  return inner_.instruction == MultiplyInstruction::kMultiplyAdd &&
         meaning_.flags.allowContract();
}

llvm::Value* Arithmetic::Multiply(llvm::Value* a, llvm::Value* b) const {
  if (!element_->isIntegerTy()) {
    llvm::Value* product = builder_.CreateFMulFMF(a, b, meaning_.flags);
    // The back end would otherwise fuse it after all.
    return IsUnfusedByChoice()
               ? builder_.CreateArithmeticFence(product, product->getType())
               : product;
  }
  // At -O0, LLVM 22's back end can recurse forever making this scalar itself.
  llvm::Value* x = llvm::getSplatValue(a);
  llvm::Value* y = llvm::getSplatValue(b);
  if (x == nullptr || y == nullptr) return builder_.CreateMul(a, b);
  return builder_.CreateVectorSplat(LaneCount(a->getType()),
                                    builder_.CreateMul(x, y));
}

llvm::Value* Arithmetic::Accumulate(llvm::Value* sum, llvm::Value* lhs,
                                    llvm::Value* rhs) const {
  if (sum == nullptr) {
    if (!inner_.IsDot() && !meaning_.starts_from_zero) {
      return Multiply(lhs, rhs);
    }
    sum = Zero(LaneCount(lhs->getType()));
  }
  if (inner_.IsDot()) return Dot(sum, lhs, rhs);
  if (inner_.instruction == MultiplyInstruction::kMultiplyAdd ||
      builder_.getIsFPConstrained()) {
    return Add(sum, Multiply(lhs, rhs));
  }
  return Fused(sum, lhs, rhs);
}

llvm::Value* Arithmetic::Fused(llvm::Value* sum, llvm::Value* lhs,
                               llvm::Value* rhs) const {
  return builder_.CreateIntrinsic(id::fmuladd, {sum->getType()},
                                  {lhs, rhs, sum}, meaning_.flags);
}

// Starting from +0 only keeps the sum from being -0, and adding +0 to any term
// does that. The last one has time for it.
llvm::Value* Arithmetic::AccumulateTerm(int64_t k, llvm::Value* sum,
                                        llvm::Value* lhs,
                                        llvm::Value* rhs) const {
  if (!meaning_.starts_from_zero ||
      inner_.instruction != MultiplyInstruction::kMultiplyAdd ||
      meaning_.depth < (IsUnfusedByChoice() ? 2 : 3) ||
      !meaning_.has_default_zeros)
    return Accumulate(sum, lhs, rhs);
  llvm::Value* zero = Zero(LaneCount(lhs->getType()));
  llvm::Value* term = k < meaning_.depth - 1 ? Multiply(lhs, rhs)
                      : IsUnfusedByChoice()  ? Fused(zero, lhs, rhs)
                                             : Add(Multiply(lhs, rhs), zero);
  return sum == nullptr ? term : Add(sum, term);
}

llvm::Value* Arithmetic::Dot(llvm::Value* sum, llvm::Value* lhs,
                             llvm::Value* rhs) const {
  const int64_t lanes = LaneCount(sum->getType());
  const size_t width = lanes / 8;
  auto* packed =
      llvm::FixedVectorType::get(inner_.packed_element, lanes * inner_.group);
  lhs = builder_.CreateBitCast(lhs, packed);
  rhs = builder_.CreateBitCast(rhs, packed);
  // Where the signs differ, each instruction wants the unsigned operand first.
  if (lhs_signed_ && !rhs_signed_) std::swap(lhs, rhs);
  const auto call = [&](id::ID intrinsic) {
    llvm::CallInst* dot =
        builder_.CreateIntrinsic(sum->getType(), intrinsic, {sum, lhs, rhs});
    if (element_->isFloatingPointTy()) dot->setFastMathFlags(meaning_.flags);
    return dot;
  };
  switch (inner_.instruction) {
    case MultiplyInstruction::kPmaddwd:
      return Add(sum, builder_.CreateIntrinsic(kPmaddwd[width], {lhs, rhs}));
    case MultiplyInstruction::kVnniWords:
      return call(kVpdpwssd[width]);
    case MultiplyInstruction::kVnniBytes:
      return call(kVpdpbusd[width]);
    case MultiplyInstruction::kX86Bf16:
      return call(kVdpbf16ps[width]);
    case MultiplyInstruction::kArmBf16:
      return call(id::aarch64_neon_bfdot);
    default:
      return call(lhs_signed_ != rhs_signed_ ? id::aarch64_neon_usdot
                  : lhs_signed_              ? id::aarch64_neon_sdot
                                             : id::aarch64_neon_udot);
  }
}

llvm::Value* Arithmetic::SumAcrossLanes(Values vectors) const {
  // Most of the merging is done within 128 bits, where shuffles are cheap.
  const auto square = static_cast<int>(
      std::min(LaneCount(vectors[0]->getType()), SquareSide(element_)));
  const int side = std::min(static_cast<int>(vectors.size()), square);
  for (size_t group = 0; group < vectors.size() / side; ++group) {
    Values part(llvm::ArrayRef(vectors).slice(group * side, side));
    for (int count = side / 2; count > 0; count /= 2) {
      for (int index = 0; index < count; ++index) {
        llvm::Value* a = part[index];
        llvm::Value* b = part[index + count];
        llvm::Value* low = Unpack(builder_, a, b, square, /*high=*/false);
        part[index] = Add(low, Unpack(builder_, a, b, square, /*high=*/true));
      }
    }
    vectors[group] = part.front();
  }
  vectors.truncate(vectors.size() / side);
  // Each vector is now a row of segments, one for each `side` sums that it
  // holds. A round folds the segments in half, and merges two vectors while
  // there are two.
  for (auto segment = static_cast<int>(LaneCount(vectors[0]->getType()));
       segment > side; segment /= 2) {
    const auto width = static_cast<int>(LaneCount(vectors[0]->getType()));
    const int inputs = vectors.size() > 1 ? 2 : 1;
    llvm::SmallVector<int, 16> low;
    llvm::SmallVector<int, 16> high;
    for (int start = 0; start < width; start += segment) {
      for (int input = 0; input < inputs; ++input) {
        for (int lane = 0; lane < segment / 2; ++lane) {
          low.push_back(input * width + start + lane);
          high.push_back(low.back() + segment / 2);
        }
      }
    }
    const size_t count = vectors.size() / inputs;
    for (size_t index = 0; index < count; ++index) {
      llvm::Value* a = vectors[index];
      llvm::Value* b = vectors[inputs == 2 ? index + count : index];
      llvm::Value* first = builder_.CreateShuffleVector(a, b, low);
      vectors[index] = Add(first, builder_.CreateShuffleVector(a, b, high));
    }
    vectors.truncate(count);
  }
  return vectors.front();
}

}  // namespace matlower
