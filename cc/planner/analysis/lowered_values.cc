#include "cc/planner/analysis/lowered_values.h"

#include <optional>
#include <utility>
#include <vector>

#include "cc/ir/lane_index.h"
#include "cc/ir/multiply_add.h"
#include "cc/plan/access.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"

namespace matlower {
namespace {

bool IsNumberVector(const llvm::Type* type) {
  return LaneCount(type) != 0 && !type->isPtrOrPtrVectorTy();
}

// A phi's inputs are copied at the ends of its predecessors. There is no such
// place for an invoke's own result, nor in a block of only a catchswitch.
bool HasRoomForCopies(const llvm::PHINode& phi) {
  const auto has_room = [](const llvm::BasicBlock* block) {
    return !llvm::isa<llvm::CatchSwitchInst>(block->getTerminator());
  };
  return has_room(phi.getParent()) &&
         llvm::all_of(phi.incoming_values(), [&](const llvm::Use& input) {
           const llvm::BasicBlock* from = phi.getIncomingBlock(input);
           return has_room(from) && input.get() != from->getTerminator();
         });
}

bool IsUnderstood(const llvm::Instruction& inst) {
  if (IsMatrixOperation(inst) || IsLaneWise(inst)) return true;
  if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&inst)) {
    return !store->isAtomic() &&
           HasByteLanes(store->getValueOperand()->getType());
  }
  if (llvm::isa<llvm::ExtractElementInst>(inst) || IsReduction(inst)) {
    return llvm::any_of(inst.operand_values(), [](const llvm::Value* operand) {
      return IsNumberVector(operand->getType());
    });
  }
  if (!IsNumberVector(inst.getType())) return false;
  switch (inst.getOpcode()) {
    case llvm::Instruction::Call:
      return llvm::isa<llvm::ConstrainedFPIntrinsic>(inst);
    case llvm::Instruction::Load:
      return !inst.isAtomic() && HasByteLanes(inst.getType());
    case llvm::Instruction::BitCast:
      return IsWide(inst.getType()) && HasByteLanes(inst.getType()) &&
             HasByteLanes(inst.getOperand(0)->getType());
    case llvm::Instruction::PHI:
      return HasRoomForCopies(llvm::cast<llvm::PHINode>(inst));
    case llvm::Instruction::ShuffleVector:
      return llvm::getSplatValue(&inst) == nullptr;
    case llvm::Instruction::InsertElement:
      return inst.use_empty() ||
             !llvm::all_of(inst.users(), [&](const llvm::User* user) {
               return llvm::isa<llvm::ShuffleVectorInst>(user) &&
                      llvm::getSplatValue(user) == inst.getOperand(1);
             });
    default:
      return false;
  }
}

// Calls `visit` on the instructions that share a vector with `inst`.
void ForEachNeighbour(llvm::Instruction& inst,
                      llvm::function_ref<void(llvm::Instruction&)> visit) {
  for (llvm::Value* operand : inst.operand_values()) {
    auto* producer = llvm::dyn_cast<llvm::Instruction>(operand);
    if (producer != nullptr && producer->getType()->isVectorTy()) {
      visit(*producer);
    }
  }
  if (!inst.getType()->isVectorTy()) return;
  for (llvm::User* user : inst.users()) {
    visit(*llvm::cast<llvm::Instruction>(user));
  }
}

}  // namespace

bool TouchesMatrix(const llvm::Instruction& inst) {
  return IsMatrixOperation(inst) || IsWide(inst.getType()) ||
         llvm::any_of(inst.operand_values(), [](const llvm::Value* operand) {
           return IsWide(operand->getType());
         });
}

LoweredValues::LoweredValues(llvm::Function& function, const ShapeMap& shapes) {
  std::vector<llvm::Instruction*> seeds;
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    if (TouchesMatrix(inst) && IsUnderstood(inst)) seeds.push_back(&inst);
  }
  AddConnected(std::move(seeds));
  for (llvm::BasicBlock* block :
       llvm::ReversePostOrderTraversal<llvm::Function*>(&function)) {
    for (llvm::Instruction& inst : *block) {
      if (Contains(&inst)) ordered_.push_back(&inst);
    }
  }
  DropPlainAccesses();
  PropagateShapes(shapes);
}

void LoweredValues::AddConnected(std::vector<llvm::Instruction*> pending) {
  members_.insert_range(pending);
  while (!pending.empty()) {
    llvm::Instruction* inst = pending.back();
    pending.pop_back();
    ForEachNeighbour(*inst, [&](llvm::Instruction& next) {
      if (Contains(&next) || !IsUnderstood(next)) return;
      members_.insert(&next);
      pending.push_back(&next);
    });
  }
}

// A load that only feeds other code, and a store of what other code made, are
// already as good as they can be. Lowering leaves such ones itself, so dropping
// them is also what makes a second run change nothing.
void LoweredValues::DropPlainAccesses() {
  const auto is_plain = [&](const llvm::Instruction* inst) {
    if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(inst)) {
      const llvm::Value* value = store->getValueOperand();
      return !Contains(value) && !llvm::isa<llvm::Constant>(value) &&
             llvm::getSplatValue(value) == nullptr;
    }
    return llvm::isa<llvm::LoadInst>(inst) && !inst->use_empty() &&
           llvm::none_of(inst->users(), [&](const llvm::User* user) {
             return Contains(user);
           });
  };
  llvm::erase_if(ordered_, [&](const llvm::Instruction* inst) {
    return is_plain(inst) && members_.erase(inst);
  });
}

// Shape inference stops at insertelement and shufflevector. Here any shape is
// right, and a neighbour's saves a reshape.
void LoweredValues::PropagateShapes(const ShapeMap& shapes) {
  std::vector<llvm::Instruction*> pending;
  const auto offer = [&](llvm::Value* value, Shape shape) {
    if (LaneCount(value->getType()) != shape.size() ||
        !shapes_.try_emplace(value, RowAsColumn(shape)).second) {
      return;
    }
    if (Contains(value))
      pending.push_back(llvm::cast<llvm::Instruction>(value));
  };
  for (llvm::Instruction* inst : ordered_) {
    if (const std::optional<Shape> shape = shapes.Of(inst)) offer(inst, *shape);
  }
  for (llvm::Instruction* inst : ordered_) {
    if (MatrixMultiply* product = AsProduct(inst)) {
      offer(product->lhs(), product->lhs_shape());
      offer(product->rhs(), product->rhs_shape());
    } else if (auto* transpose = llvm::dyn_cast<MatrixTranspose>(inst)) {
      offer(transpose->input(), transpose->input_shape());
    } else if (auto* store = llvm::dyn_cast<MatrixStore>(inst)) {
      offer(store->matrix(), store->shape());
    }
  }
  for (size_t next = 0; next < pending.size(); ++next) {
    const Shape shape = shapes_.lookup(pending[next]);
    ForEachNeighbour(*pending[next],
                     [&](llvm::Instruction& other) { offer(&other, shape); });
  }
}

Shape LoweredValues::ShapeOf(const llvm::Value* value) const {
  return shapes_.lookup_or(value, Shape{LaneCount(value->getType()), 1});
}

bool LoweredValues::Escapes(const llvm::Instruction& inst) const {
  return inst.getType()->isVectorTy() &&
         llvm::any_of(inst.users(),
                      [&](const llvm::User* user) { return !Contains(user); });
}

}  // namespace matlower
