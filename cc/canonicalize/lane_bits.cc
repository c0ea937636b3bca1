#include "cc/canonicalize/lane_bits.h"

#include <cstdint>
#include <optional>

#include "cc/ir/lane_index.h"
#include "cc/ir/matrix_ops.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/Local.h"

namespace matlower {
namespace {

struct Bits {
  llvm::Value* matrix = nullptr;
  uint64_t first = 0;
};

// The bits that `inst` takes from a value that has been cast.
std::optional<Bits> BitsTakenBy(llvm::Instruction& inst) {
  namespace pm = llvm::PatternMatch;
  Bits bits;
  const auto cast = pm::m_BitCast(pm::m_Value(bits.matrix));
  const auto first = pm::m_ConstantInt(bits.first);
  if (pm::match(&inst, pm::m_ExtractElt(cast, first))) {
    bits.first *= inst.getType()->getScalarSizeInBits();
    return bits;
  }
  if (inst.getType()->isIntegerTy() &&
      pm::match(&inst,
                pm::m_Trunc(pm::m_CombineOr(cast, pm::m_LShr(cast, first)))))
    return bits;
  return std::nullopt;
}

// What can replace `inst`, if it takes whole lanes of a wide value.
llvm::Value* Slice(llvm::Instruction& inst) {
  const std::optional<Bits> bits = BitsTakenBy(inst);
  if (!bits) return nullptr;
  llvm::Type* type = bits->matrix->getType();
  if (!IsWide(type) || !HasByteLanes(type)) return nullptr;
  const uint64_t lane = type->getScalarSizeInBits();
  const uint64_t size = inst.getType()->getScalarSizeInBits();
  if (lane == 0 || bits->first % lane != 0 || size % lane != 0 ||
      bits->first / lane + size / lane > static_cast<uint64_t>(LaneCount(type)))
    return nullptr;
  llvm::IRBuilder<> builder(&inst);
  const uint64_t first = bits->first / lane;
  return builder.CreateBitCast(
      size == lane ? builder.CreateExtractElement(bits->matrix, first)
                   : builder.CreateShuffleVector(
                         bits->matrix,
                         llvm::createSequentialMask(first, size / lane, 0)),
      inst.getType());
}

}  // namespace

bool SliceLaneBits(llvm::Function& function) {
  if (function.getDataLayout().isBigEndian()) return false;
  llvm::SmallVector<llvm::WeakTrackingVH> dead;
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    if (llvm::Value* slice = Slice(inst)) {
      inst.replaceAllUsesWith(slice);
      dead.emplace_back(&inst);
    }
  }
  const bool changed = !dead.empty();
  llvm::RecursivelyDeleteTriviallyDeadInstructions(dead);
  return changed;
}

}  // namespace matlower
