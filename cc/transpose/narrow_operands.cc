#include "cc/transpose/narrow_operands.h"

#include <cstdint>
#include <optional>

#include "cc/ir/matrix_ops.h"
#include "cc/memory/memory_op.h"
#include "cc/transpose/folds.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/KnownBits.h"

namespace matlower {
namespace {

// Smaller products are faster as they are.
constexpr int64_t kMinMultiplies = 256;
// Looking into a larger operand would slow the compiler down.
constexpr int64_t kMaxElements = 1 << 16;

// How `source` is to be truncated and widened again.
struct Narrowing {
  llvm::Value* source;
  // 0 if it is such a cast already.
  unsigned bits = 0;
  llvm::Instruction::CastOps widening = llvm::Instruction::SExt;
};

std::optional<Narrowing> FindNarrowing(llvm::Value* operand,
                                       const llvm::DataLayout& layout) {
  const auto* transpose = llvm::dyn_cast<MatrixTranspose>(operand);
  llvm::Value* elements = transpose != nullptr ? transpose->input() : operand;
  if (llvm::isa<llvm::SExtInst, llvm::ZExtInst>(elements)) {
    const unsigned bits =
        llvm::cast<llvm::CastInst>(elements)->getSrcTy()->getScalarSizeInBits();
    if (bits == 8 || (bits == 16 && llvm::isa<llvm::SExtInst>(elements)))
      return Narrowing{operand};
  }
  if (LaneCount(operand->getType()) > kMaxElements ||
      llvm::getSplatValue(operand) != nullptr)
    return std::nullopt;
  if (llvm::Constant* constant = AsConstant(*elements)) {
    elements = constant;
    if (transpose == nullptr) operand = constant;
  }
  const unsigned bits = llvm::ComputeMaxSignificantBits(elements, layout);
  if (bits <= 8) return Narrowing{operand, 8};
  if (llvm::computeKnownBits(elements, layout).countMaxActiveBits() <= 8)
    return Narrowing{operand, 8, llvm::Instruction::ZExt};
  if (bits <= 16) return Narrowing{operand, 16};
  return std::nullopt;
}

bool Narrow(MatrixMultiply& product, unsigned index, const Narrowing& how) {
  if (how.bits == 0) return false;
  llvm::Type* wide = how.source->getType();
  llvm::IRBuilder<> builder(&product);
  // The cast goes beside its source, where it can be fused and stays out of any
  // later loop.
  auto* source = llvm::dyn_cast<llvm::Instruction>(how.source);
  if (source != nullptr && !source->isTerminator() &&
      !llvm::isa<llvm::PHINode>(source))
    builder.SetInsertPoint(source->getNextNode());
  llvm::Value* narrow =
      builder.CreateTrunc(how.source, wide->getWithNewBitWidth(how.bits));
  builder.SetInsertPoint(&product);
  // Made by hand, as the builder would fold it for a constant.
  product.setArgOperand(index, builder.Insert(llvm::CastInst::Create(
                                   how.widening, narrow, wide)));
  kTransposeRemarks.Applied(
      product, "Narrowed",
      "an operand is known to fit " + llvm::Twine(how.bits) + " bits");
  return true;
}

}  // namespace

bool NarrowOperands(llvm::Function& function) {
  const llvm::DataLayout& layout = function.getDataLayout();
  bool changed = false;
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    auto* product = llvm::dyn_cast<MatrixMultiply>(&inst);
    if (product == nullptr || !product->getType()->isIntOrIntVectorTy(32) ||
        product->shape().size() * product->depth() < kMinMultiplies) {
      continue;
    }
    const std::optional<Narrowing> lhs = FindNarrowing(product->lhs(), layout);
    const std::optional<Narrowing> rhs =
        lhs ? FindNarrowing(product->rhs(), layout) : std::nullopt;
    if (!lhs || !rhs) continue;
    changed |= Narrow(*product, 0, *lhs);
    changed |= Narrow(*product, 1, *rhs);
  }
  return changed;
}

}  // namespace matlower
