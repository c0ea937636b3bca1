#include "cc/planner/product/inner_step.h"
#include "cc/ir/strided_ops.h"

#include <cstdint>
#include <optional>

namespace matlower {
namespace {

constexpr int kMaxViewDepth = 4;
constexpr int64_t kMinDotMultiplies = 256;

struct DotKernel {
  InnerStep inner;
  llvm::Type* element;
  bool offset_rhs = false;
};

std::optional<DotKernel> IntegerKernel(const llvm::CastInst& lhs,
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
    if (target.vnni) return DotKernel{InnerStep::kVnniBytes, byte, same_sign};
    if (target.arm_dot) {
      return DotKernel{InnerStep::kArmDot, byte,
                       !same_sign && !target.arm_i8mm};
    }
  }
  const auto fits_word = [&](const llvm::CastInst& cast) {
    return bits(cast) == 8 || (bits(cast) == 16 && is_signed(cast));
  };
  if (!target.IsX86() || !fits_word(lhs) || !fits_word(rhs))
    return std::nullopt;
  return DotKernel{target.vnni ? InnerStep::kVnniWords : InnerStep::kPmaddwd,
                   llvm::Type::getInt16Ty(lhs.getContext())};
}

std::optional<DotKernel> FindDotKernel(const llvm::CastInst* lhs,
                                       const llvm::CastInst* rhs,
                                       const Product& product,
                                       const Target& target) {
  if (lhs == nullptr || rhs == nullptr) return std::nullopt;
  const llvm::Type* sum = product.call->getType()->getScalarType();
  if (sum->isIntegerTy(32)) return IntegerKernel(*lhs, *rhs, target);
  llvm::Type* narrow = lhs->getSrcTy()->getScalarType();
  // These instructions pair the terms up, fuse them, and flush denormals.
  if (!target.bf16_dot || !sum->isFloatTy() || !narrow->isBFloatTy() ||
      rhs->getSrcTy()->getScalarType() != narrow ||
      !product.flags.allowReassoc() || !product.flags.allowContract() ||
      !product.flags.approxFunc()) {
    return std::nullopt;
  }
  return DotKernel{target.IsX86() ? InnerStep::kX86Bf16 : InnerStep::kArmBf16,
                   narrow};
}

void Adopt(const std::optional<DotKernel>& dot, Product& product) {
  if (!dot) return;
  product.inner = dot->inner;
  product.packed_element = dot->element;
  product.group = static_cast<int>(32 / dot->element->getScalarSizeInBits());
  product.offset_rhs = dot->offset_rhs;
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

bool HasDotKernel(const Product& product, const Target& target) {
  const MatrixMultiply& call = *product.call;
  return call.depth() >= 2 && call.shape().size() >= 4 &&
         call.shape().size() * call.depth() >= kMinDotMultiplies &&
         FindDotKernel(FindWidening(call.lhs()), FindWidening(call.rhs()),
                       product, target);
}

Product WithLikelyInnerStep(Product product, const Target& target) {
  if (HasDotKernel(product, target)) {
    Adopt(FindDotKernel(FindWidening(product.call->lhs()),
                        FindWidening(product.call->rhs()), product, target),
          product);
  }
  return product;
}

void ChooseInnerStep(const Target& target, Step& step) {
  Product& product = *step.product;
  Adopt(FindDotKernel(step.nodes[product.lhs].widening,
                      step.nodes[product.rhs].widening, product, target),
        product);
}

const char* InnerStepName(InnerStep inner) {
  switch (inner) {
    case InnerStep::kMultiplyAdd:
      return "multiply-add";
    case InnerStep::kFusedMultiplyAdd:
      return "fma";
    case InnerStep::kPmaddwd:
      return "pmaddwd";
    case InnerStep::kVnniWords:
      return "vpdpwssd";
    case InnerStep::kVnniBytes:
      return "vpdpbusd";
    case InnerStep::kX86Bf16:
      return "vdpbf16ps";
    case InnerStep::kArmDot:
      return "sdot/udot";
    case InnerStep::kArmBf16:
      return "bfdot";
  }
  llvm_unreachable("unknown inner step");
}

}  // namespace matlower
