#include "cc/plan/inner_step.h"

#include <cstdint>
#include <optional>

#include "cc/ir/attributes.h"
#include "cc/ir/small_frame.h"
#include "cc/ir/strided_ops.h"

namespace matlower {
namespace {

constexpr int kMaxViewDepth = 4;
constexpr int64_t kMinDotMultiplies = 256;

InnerStep Dot(MultiplyInstruction instruction, llvm::Type* element,
              bool offsets_rhs = false) {
  return {.instruction = instruction,
          .group = static_cast<int>(32 / element->getScalarSizeInBits()),
          .packed_element = element,
          .offsets_rhs = offsets_rhs};
}

std::optional<InnerStep> IntegerDot(const llvm::CastInst& lhs,
                                    const llvm::CastInst& rhs,
                                    const Target& target) {
  const auto bits = [](const llvm::CastInst& cast) {
    return cast.getSrcTy()->getScalarSizeInBits();
  };
  const auto is_signed = [](const llvm::CastInst& cast) {
    return llvm::isa<llvm::SExtInst>(cast);
  };
  llvm::Type* byte = llvm::Type::getInt8Ty(lhs.getContext());
  if (bits(lhs) == 8 && bits(rhs) == 8) {
    const bool same_sign = is_signed(lhs) == is_signed(rhs);
    if (target.vnni)
      return Dot(MultiplyInstruction::kVnniBytes, byte, same_sign);
    if (target.arm_dot) {
      return Dot(MultiplyInstruction::kArmDot, byte,
                 !same_sign && !target.arm_i8mm);
    }
  }
  const auto fits_word = [&](const llvm::CastInst& cast) {
    return bits(cast) == 8 || (bits(cast) == 16 && is_signed(cast));
  };
  if (!target.IsX86() || !fits_word(lhs) || !fits_word(rhs))
    return std::nullopt;
  return Dot(target.vnni ? MultiplyInstruction::kVnniWords
                         : MultiplyInstruction::kPmaddwd,
             llvm::Type::getInt16Ty(lhs.getContext()));
}

std::optional<InnerStep> FindDot(const llvm::CastInst* lhs,
                                 const llvm::CastInst* rhs,
                                 const ProductMeaning& product,
                                 const Target& target) {
  if (lhs == nullptr || rhs == nullptr) return std::nullopt;
  const llvm::Type* sum = product.element();
  if (sum->isIntegerTy(32)) return IntegerDot(*lhs, *rhs, target);
  llvm::Type* narrow = lhs->getSrcTy()->getScalarType();
  // These instructions pair the terms up, fuse them, and flush denormals.
  if (!target.bf16_dot || !sum->isFloatTy() || !narrow->isBFloatTy() ||
      rhs->getSrcTy()->getScalarType() != narrow ||
      !product.flags.allowReassoc() || !product.flags.allowContract() ||
      !product.flags.approxFunc()) {
    return std::nullopt;
  }
  return Dot(target.IsX86() ? MultiplyInstruction::kX86Bf16
                            : MultiplyInstruction::kArmBf16,
             narrow);
}

}  // namespace

const llvm::CastInst* FindWidening(const llvm::Value* operand) {
  for (int depth = 0; depth < kMaxViewDepth; ++depth) {
    if (!llvm::isa<MatrixTranspose, MatrixView, llvm::ShuffleVectorInst>(
            operand))
      break;
    operand = llvm::cast<llvm::User>(operand)->getOperand(0);
  }
  return llvm::isa<llvm::SExtInst, llvm::ZExtInst, llvm::FPExtInst>(operand)
             ? llvm::cast<llvm::CastInst>(operand)
             : nullptr;
}

InnerStep PlainInnerStep(const ProductMeaning& product) {
  return {.instruction = product.flags.allowContract()
                             ? MultiplyInstruction::kFusedMultiplyAdd
                             : MultiplyInstruction::kMultiplyAdd};
}

bool MayUnfuse(const ProductMeaning& product, const Target& target) {
  if (product.call->getFunction()->hasFnAttribute(kHasGroups)) return false;
  // A raised loop rounds as a plain loop of FMAs does, on every core.
  return product.flags.allowContract() && target.fma &&
         !HasSmallFrame(*product.call->getFunction()) &&
         target.core.add_latency < target.core.accumulate_latency &&
         (product.element()->isFloatTy() || product.element()->isDoubleTy()) &&
         product.has_default_zeros && !LikelyInnerStep(product, target).IsDot();
}

InnerStep InnerStepFor(const ProductMeaning& product, const llvm::CastInst* lhs,
                       const llvm::CastInst* rhs, const Target& target) {
  return FindDot(lhs, rhs, product, target).value_or(PlainInnerStep(product));
}

InnerStep LikelyInnerStep(const ProductMeaning& product, const Target& target) {
  const MatrixMultiply& call = *product.call;
  const int64_t sums = call.shape().size();
  if (product.depth < 2 || sums < 4 || sums * product.depth < kMinDotMultiplies)
    return PlainInnerStep(product);
  return InnerStepFor(product, FindWidening(call.lhs()),
                      FindWidening(call.rhs()), target);
}

const char* InstructionName(MultiplyInstruction instruction) {
  switch (instruction) {
    case MultiplyInstruction::kMultiplyAdd:
      return "multiply-add";
    case MultiplyInstruction::kFusedMultiplyAdd:
      return "fma";
    case MultiplyInstruction::kPmaddwd:
      return "pmaddwd";
    case MultiplyInstruction::kVnniWords:
      return "vpdpwssd";
    case MultiplyInstruction::kVnniBytes:
      return "vpdpbusd";
    case MultiplyInstruction::kX86Bf16:
      return "vdpbf16ps";
    case MultiplyInstruction::kArmDot:
      return "sdot/udot";
    case MultiplyInstruction::kArmBf16:
      return "bfdot";
  }
  llvm_unreachable("unknown inner step");
}

}  // namespace matlower
