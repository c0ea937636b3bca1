#include "cc/stack/analysis/needs.h"

#include <cstdint>
#include <optional>
#include <vector>

#include "cc/cost/instruction.h"
#include "cc/ir/matrix_ops.h"
#include "cc/memory/memory_op.h"
#include "cc/stack/analysis/kind.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Instructions.h"

namespace matlower::stack {
namespace {

// These bound the time for analysis, and the room that an access may need.
constexpr int64_t kMaxElements = 2048;
constexpr int64_t kMaxTotalElements = 1 << 20;
constexpr int64_t kMaxSpanBytes = 32 << 10;

absl::Status CheckForm(const llvm::Instruction& inst,
                       const Variation& variation) {
  const Kind kind = KindOf(inst);
  const auto operands = ValueOperands(inst);
  const auto fits = [&](const llvm::Value* value) {
    return FitsLanes(value->getType()) || value->getType()->isVoidTy() ||
           (value->getType()->isStructTy() &&
            (kind == Kind::kField || kind == Kind::kLinalg ||
             kind == Kind::kWithOverflow));
  };
  bool is_known =
      kind != Kind::kUnknown && fits(&inst) && llvm::all_of(operands, fits);
  for (const auto [index, operand] : llvm::enumerate(operands)) {
    if (ElementCount(*operand) > kMaxElements)
      return Declined("its matrices are large enough to fill the registers");
    is_known &= variation.IsUniform(operand) ||
                (kind != Kind::kGroupCall &&
                 (kind != Kind::kLaneWise || !KeepsScalar(inst, index)));
  }
  if (const std::optional<MemoryOp> op = MemoryOp::Of(inst)) {
    const std::optional<MemoryLayout> layout = op->Layout();
    if (!layout || layout->SpanBytes() > kMaxSpanBytes)
      return Declined("a matrix's stride is large, or is not a constant");
    is_known &= op->type->isPointerTy() ||
                op->type->getScalarSizeInBits() == 8 * op->element_bytes;
    is_known &= llvm::isPowerOf2_64(op->element_bytes) &&
                layout->shape.size() == ElementCount(WorkedOn(inst));
  }
  return is_known ? absl::OkStatus()
                  : Declined(Describe(inst) + " has no form for a group");
}

class Finder {
 public:
  Finder(const Region& region, const Order& order, const Variation& variation,
         Needs& needs)
      : region_(region), order_(order), variation_(variation), needs_(needs) {}

  // Decides what the trips of a split loop take from their group.
  void DivideWork() {
    for (const llvm::Instruction* inst : region_.instructions) {
      if (IsWorthHandingOver(*inst)) costly_.insert(inst);
    }
    for (const llvm::Instruction* inst : region_.instructions) {
      const bool is_used_later =
          llvm::any_of(inst->users(), [&](const llvm::User* user) {
            return region_.PositionOf(*user) < 0;
          });
      if (is_used_later || inst->isTerminator() ||
          region_.StepOf(*inst) != nullptr ||
          (order_.IsOrdered(inst) && inst->mayHaveSideEffects() &&
           KindOf(*inst) != Kind::kHint))
        Keep(inst);
    }
    while (!pending_.empty()) {
      const llvm::Instruction* inst = pending_.pop_back_val();
      for (const llvm::Value* operand : ValueOperands(*inst)) Keep(operand);
    }
  }

  absl::Status FindLive() {
    int64_t total = 0;
    for (const llvm::Instruction* inst : region_.instructions) {
      total += variation_.IsVarying(inst) ? ElementCount(*inst) : 0;
      if (IsRoot(*inst)) MarkAll(inst);
    }
    if (total > kMaxTotalElements) return Declined("it is too long");
    // Only what a back edge carries needs another round.
    for (bool is_stale = true; is_stale;) {
      is_stale = false;
      for (const llvm::Instruction* inst :
           llvm::reverse(region_.instructions)) {
        if (!changed_.erase(inst)) continue;
        is_stale = true;
        if (variation_.IsVarying(inst)) {
          absl::Status status = CheckForm(*inst, variation_);
          if (!status.ok()) return status;
        }
        MarkOperands(*inst);
      }
    }
    return absl::OkStatus();
  }

 private:
  bool IsInGroupsLoop(const llvm::Value& value) const {
    return region_.InnerLoopAround(region_.PositionOf(value)) >= 0 &&
           !order_.IsOrdered(&value);
  }

  // Indices, and what is only loaded and rearranged, are quicker to redo.
  bool IsWorthHandingOver(const llvm::Instruction& inst) const {
    if (order_.IsOrdered(&inst) || !variation_.IsVarying(&inst)) return false;
    const Kind kind = KindOf(inst);
    if (IsInGroupsLoop(inst) || kind == Kind::kProduct ||
        kind == Kind::kLinalg || kind == Kind::kItemCall ||
        (kind == Kind::kLaneWise && inst.getType()->isFPOrFPVectorTy()))
      return true;
    // The group may be the only one to write a local.
    if (const std::optional<MemoryOp> op = MemoryOp::Of(inst);
        op && llvm::isa<llvm::AllocaInst>(
                  llvm::getUnderlyingObject(op->pointer, /*MaxLookup=*/0)))
      return true;
    return llvm::any_of(inst.operand_values(), [&](const llvm::Value* operand) {
      return costly_.contains(operand);
    });
  }

  void Keep(const llvm::Value* value) {
    if (region_.PositionOf(*value) < 0) return;
    const auto& inst = *llvm::cast<llvm::Instruction>(value);
    if (IsInGroupsLoop(inst)) {
      // The phi that takes it out of the loop gets it.
      if (inst.isTerminator()) return;
      needs_.handed_over.insert(&inst);
      MarkAll(&inst);
    } else if (costly_.contains(&inst) && FitsLanes(inst.getType()) &&
               KindOf(inst) != Kind::kAddress) {
      needs_.handed_over.insert(&inst);
      MarkAll(&inst);
    } else if (needs_.kept.insert(&inst).second) {
      pending_.push_back(&inst);
    }
  }

  bool IsRoot(const llvm::Instruction& inst) const {
    if (order_.IsOrdered(&inst)) return false;
    const int at = region_.PositionOf(inst);
    switch (KindOf(inst)) {
      case Kind::kBranch:
        return region_.ConditionOf(at) != nullptr;
      case Kind::kHint:
        return false;
      case Kind::kPrefetch:
        return variation_.StrideOf(inst.getOperand(0)) > 0;
      default:
        return inst.mayHaveSideEffects();
    }
  }

  void Mark(const llvm::Value* value, int64_t element) {
    if (region_.PositionOf(*value) < 0) return;
    if (!variation_.IsVarying(value)) element = 0;
    llvm::SmallBitVector& live =
        needs_.live
            .try_emplace(value,
                         variation_.IsVarying(value) ? ElementCount(*value) : 1)
            .first->second;
    if (live[element]) return;
    live.set(element);
    changed_.insert(value);
  }

  void MarkAll(const llvm::Value* value) {
    const int64_t count =
        variation_.IsVarying(value) ? ElementCount(*value) : 1;
    for (int64_t element = 0; element < count; ++element) Mark(value, element);
  }

  void MarkFactors(const MatrixMultiply& product,
                   const llvm::SmallBitVector& live) {
    const Shape shape = product.shape();
    const int64_t depth = product.depth();
    llvm::SmallBitVector rows(shape.rows);
    llvm::SmallBitVector cols(shape.cols);
    for (const int element : live.set_bits()) {
      rows.set(element % shape.rows);
      cols.set(element / shape.rows);
    }
    for (int64_t k = 0; k < depth; ++k) {
      for (const int row : rows.set_bits())
        Mark(product.lhs(), row + k * shape.rows);
      for (const int col : cols.set_bits())
        Mark(product.rhs(), k + col * depth);
    }
  }

  void MarkOperands(const llvm::Instruction& inst) {
    if (region_.StepOf(inst) != nullptr) return;
    const llvm::SmallBitVector live = needs_.live.at(&inst);
    const Kind kind =
        variation_.IsVarying(&inst) ? KindOf(inst) : Kind::kUnknown;
    if (kind == Kind::kProduct)
      return MarkFactors(llvm::cast<MatrixMultiply>(inst), live);
    if (kind == Kind::kMove) {
      for (const int element : live.set_bits()) {
        if (const std::optional<Source> source = SourceOf(inst, element))
          Mark(inst.getOperand(source->operand), source->element);
      }
      return;
    }
    for (const llvm::Value* operand : ValueOperands(inst)) {
      if ((kind == Kind::kLaneWise || kind == Kind::kPhi) &&
          operand->getType()->isVectorTy()) {
        for (const int element : live.set_bits()) Mark(operand, element);
      } else {
        MarkAll(operand);
      }
    }
  }

  const Region& region_;
  const Order& order_;
  const Variation& variation_;
  Needs& needs_;
  llvm::DenseSet<const llvm::Value*> costly_;
  llvm::DenseSet<const llvm::Value*> changed_;
  llvm::SmallVector<const llvm::Instruction*> pending_;
};

}  // namespace

absl::StatusOr<Needs> Needs::Of(const Region& region, const Order& order,
                                const Variation& variation) {
  for (const llvm::Instruction* inst : region.instructions) {
    if (!order.IsOrdered(inst) && variation.IsVarying(inst) &&
        ElementCount(*inst) > kMaxElements)
      return Declined("its matrices are large enough to fill the registers");
  }
  Needs needs;
  Finder finder(region, order, variation, needs);
  if (order.is_split) finder.DivideWork();
  for (const llvm::Value* value : needs.handed_over) {
    if (!FitsLanes(value->getType()) || ElementCount(*value) > kMaxElements)
      return Declined("an inner loop's result has no form for a group");
  }
  if (absl::Status status = finder.FindLive(); !status.ok()) return status;
  return needs;
}

}  // namespace matlower::stack
