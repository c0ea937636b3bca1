#include "cc/transpose/reorient.h"

#include <optional>
#include <tuple>
#include <vector>

#include "cc/ir/layout.h"
#include "cc/transpose/folds.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower {
namespace {

// The last place that can hold the code for `use`.
llvm::Instruction* PlaceOf(const llvm::Use& use) {
  auto* user = llvm::cast<llvm::Instruction>(use.getUser());
  auto* phi = llvm::dyn_cast<llvm::PHINode>(user);
  return phi == nullptr ? user : phi->getIncomingBlock(use)->getTerminator();
}

// The first place where `value` is known, if one such place covers all uses.
llvm::Instruction* PlaceAfter(llvm::Value* value) {
  if (auto* argument = llvm::dyn_cast<llvm::Argument>(value)) {
    return &*argument->getParent()->front().getFirstNonPHIOrDbgOrAlloca();
  }
  auto* inst = llvm::dyn_cast<llvm::Instruction>(value);
  if (inst == nullptr || inst->isTerminator()) return nullptr;
  const auto next = inst->getInsertionPointAfterDef();
  return next ? &**next : nullptr;
}

class Reorienter {
 public:
  Reorienter(const Orientations& plan, const llvm::LoopInfo& loops)
      : plan_(plan), loops_(loops) {}

  void Run() {
    // The shapes are read before any operand changes, since a shuffle goes by
    // its operands.
    std::vector<std::vector<std::optional<Shape>>> operand_shapes;
    for (llvm::Instruction* inst : plan_.reoriented) {
      auto& shapes = operand_shapes.emplace_back();
      for (const llvm::Use& use : inst->operands()) {
        shapes.push_back(plan_.OperandShape(use));
      }
      if (auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(inst)) {
        ReorientMask(*shuffle);
      }
    }
    for (llvm::Instruction* inst : plan_.reoriented) ReorientResult(*inst);
    for (const auto [inst, shapes] :
         llvm::zip(plan_.reoriented, operand_shapes)) {
      for (const auto [use, shape] : llvm::zip(inst->operands(), shapes)) {
        if (shape) use.set(Transposed(use, *shape));
      }
      if (auto* product = llvm::dyn_cast<MatrixMultiply>(inst)) {
        FlipProduct(*product);
      }
    }
    for (llvm::Instruction* undo : undos_) SinkOutOfLoops(*undo);
  }

 private:
  void ReorientMask(llvm::ShuffleVectorInst& shuffle) const {
    const Shape shape = plan_.shapes.at(&shuffle);
    std::vector<int> mask(shape.size());
    for (int lane = 0; lane < shape.size(); ++lane) {
      mask[TransposedLane(lane, shape)] =
          plan_.ReorientedMaskElement(shuffle, shuffle.getMaskValue(lane));
    }
    shuffle.setShuffleMask(mask);
  }

  void ReorientResult(llvm::Instruction& inst) {
    kTransposeRemarks.Applied(
        inst, "Turned",
        llvm::isa<MatrixMultiply>(inst)
            ? "computed as (AB)^T = B^T A^T, which leaves less to transpose"
            : "computed on transposed operands, which leaves less to "
              "transpose");
    llvm::IRBuilder<> builder(PlaceAfter(&inst));
    builder.SetCurrentDebugLocation(inst.getDebugLoc());
    llvm::Instruction* undo =
        CreateTranspose(builder, llvm::PoisonValue::get(inst.getType()),
                        plan_.shapes.at(&inst).Transposed());
    inst.replaceAllUsesWith(undo);
    undo->setOperand(0, &inst);
    undo->takeName(&inst);
    if (undo->hasName()) inst.setName(undo->getName() + ".t");
    undos_.push_back(undo);
  }

  bool LeavesLoop(const llvm::Instruction* from,
                  const llvm::Instruction* to) const {
    return loops_.getLoopDepth(to->getParent()) <
           loops_.getLoopDepth(from->getParent());
  }

  // Transposes are shared, and go where they run the least often.
  llvm::Value* Transposed(const llvm::Use& use, Shape shape) {
    llvm::Instruction* place = PlaceAfter(use.get());
    if (place == nullptr || LeavesLoop(place, PlaceOf(use))) {
      return TransposeAt(use.get(), shape, PlaceOf(use), use);
    }
    llvm::Value*& shared = after_definition_[{use.get(), shape.rows}];
    if (shared == nullptr) shared = TransposeAt(use.get(), shape, place, use);
    return shared;
  }

  // A place gets one transpose, since a phi must get the same value each time
  // it names a block.
  llvm::Value* TransposeAt(llvm::Value* value, Shape shape,
                           llvm::Instruction* place, const llvm::Use& use) {
    llvm::Value*& transpose = at_place_[{value, shape.rows, place}];
    if (transpose == nullptr) {
      llvm::IRBuilder<> builder(place);
      builder.SetCurrentDebugLocation(
          llvm::cast<llvm::Instruction>(use.getUser())->getDebugLoc());
      transpose = CreateTranspose(builder, value, shape);
    }
    return transpose;
  }

  void SinkOutOfLoops(llvm::Instruction& undo) {
    const auto& transpose = llvm::cast<MatrixTranspose>(undo);
    for (llvm::Use& use : llvm::make_early_inc_range(undo.uses())) {
      llvm::Instruction* place = PlaceOf(use);
      if (LeavesLoop(&undo, place) && !place->isEHPad()) {
        use.set(TransposeAt(transpose.input(), transpose.input_shape(), place,
                            use));
      }
    }
  }

  const Orientations& plan_;
  const llvm::LoopInfo& loops_;
  // The transposes that give reoriented instructions' users their old values.
  std::vector<llvm::Instruction*> undos_;
  // A value and a number of rows determine a transpose.
  llvm::DenseMap<std::pair<llvm::Value*, int64_t>, llvm::Value*>
      after_definition_;
  llvm::DenseMap<std::tuple<llvm::Value*, int64_t, llvm::Instruction*>,
                 llvm::Value*>
      at_place_;
};

}  // namespace

std::optional<Shape> Orientations::ShapeOf(const llvm::Value* value) const {
  const auto found = shapes.find(value);
  return found == shapes.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Shape> Orientations::OperandShape(const llvm::Use& use) const {
  if (LaneCount(use->getType()) == 0) return std::nullopt;
  const llvm::User* user = use.getUser();
  if (const auto* product = llvm::dyn_cast<MatrixMultiply>(user)) {
    return use.getOperandNo() == 0 ? product->lhs_shape()
                                   : product->rhs_shape();
  }
  return ShapeOf(llvm::isa<llvm::ShuffleVectorInst>(user) ? use.get() : user);
}

int Orientations::ReorientedMaskElement(const llvm::ShuffleVectorInst& shuffle,
                                        int lane) const {
  if (lane == llvm::PoisonMaskElem) return lane;
  const int64_t lanes = LaneCount(shuffle.getOperand(0)->getType());
  const int64_t operand = lane / lanes;
  const std::optional<Shape> shape = ShapeOf(shuffle.getOperand(operand));
  if (!shape) return lane;
  return static_cast<int>((operand * lanes) +
                          TransposedLane(lane % lanes, *shape));
}

bool CanReorient(const llvm::Instruction& inst) {
  if (LaneCount(inst.getType()) == 0 || inst.getType()->isPtrOrPtrVectorTy()) {
    return false;
  }
  if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(&inst)) {
    // No code fits in a catchswitch block, or between an invoke and a phi.
    const auto has_room = [&](const llvm::Use& input) {
      return !PlaceOf(input)->isEHPad() && input.get() != PlaceOf(input);
    };
    return !phi->getParent()->getTerminator()->isEHPad() &&
           llvm::all_of(phi->incoming_values(), has_room);
  }
  return llvm::isa<MatrixMultiply, llvm::ShuffleVectorInst>(inst) ||
         IsLaneWise(inst);
}

void Reorient(const Orientations& plan, const llvm::LoopInfo& loops) {
  Reorienter(plan, loops).Run();
}

}  // namespace matlower
