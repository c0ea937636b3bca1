#include "cc/shape/shape_map.h"

#include <optional>
#include <utility>

#include "cc/ir/linalg_ops.h"
#include "cc/ir/multiply_add.h"
#include "cc/ir/strided_ops.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"

namespace matlower {
namespace {

// A factorisation's options say how its matrices lie, whatever the module does.
Shape ShapeOfPort(const LinalgOp& op, const LinalgPort& port, bool row_major) {
  return op.row_major == row_major ? port.shape : port.shape.Transposed();
}

std::optional<Shape> StatedShape(const llvm::Instruction& inst,
                                 bool row_major) {
  if (const auto* call = llvm::dyn_cast<LinalgCall>(&inst)) {
    const LinalgOp op = call->op();
    return ShapeOfPort(op, op.Operands().front(), row_major);
  }
  if (const MatrixMultiply* op = AsProduct(&inst)) return op->shape();
  if (const auto* op = llvm::dyn_cast<MatrixTranspose>(&inst)) {
    return op->shape();
  }
  if (const auto* op = llvm::dyn_cast<MatrixLoad>(&inst)) return op->shape();
  if (const auto* op = llvm::dyn_cast<MatrixStore>(&inst)) return op->shape();
  if (const auto* op = llvm::dyn_cast<MatrixView>(&inst)) return op->shape();
  return std::nullopt;
}

// Whether `inst` and its vector operands all have one shape.
bool PassesShapeOn(const llvm::Instruction& inst) {
  return llvm::isa<llvm::PHINode, llvm::StoreInst>(inst) || IsLaneWise(inst);
}

bool CanTakeShape(const llvm::Value* value) {
  const auto* inst = llvm::dyn_cast<llvm::Instruction>(value);
  return llvm::isa<llvm::Argument, llvm::LoadInst, MatrixUpdate>(value) ||
         (inst != nullptr && PassesShapeOn(*inst));
}

}  // namespace

// The list of facts doubles as the work list of both directions, each with a
// cursor of its own, so every value is visited once in each.
class ShapeInference {
 public:
  ShapeMap Run(const llvm::Function& function, bool row_major) && {
    map_.row_major_ = row_major;
    for (const llvm::Instruction& inst : llvm::instructions(function)) {
      if (const std::optional<Shape> shape = StatedShape(inst, row_major)) {
        Record(&inst, *shape, Direction::kSeed, nullptr);
      }
    }
    size_t forward = 0;
    size_t backward = 0;
    while (forward < map_.facts_.size()) {
      ++round_;
      while (forward < map_.facts_.size())
        PropagateForward(map_.facts_[forward++]);
      ++round_;
      while (backward < map_.facts_.size()) {
        PropagateBackward(map_.facts_[backward++].value);
      }
    }
    return std::move(map_);
  }

 private:
  void Record(const llvm::Value* value, Shape shape, Direction direction,
              const llvm::Value* source) {
    if (map_.positions_.try_emplace(value, map_.facts_.size()).second) {
      map_.facts_.push_back({value, shape, direction, source, round_});
    }
  }

  // Takes a copy, since recording moves the facts.
  void PropagateForward(ShapeFact fact) {
    if (const auto* call = llvm::dyn_cast<LinalgCall>(fact.value))
      return PropagateToResults(*call);
    for (const llvm::User* user : fact.value->users()) {
      const auto* update = llvm::dyn_cast<MatrixUpdate>(user);
      if (update != nullptr
              ? update->into() == fact.value
              : PassesShapeOn(*llvm::cast<llvm::Instruction>(user))) {
        Record(user, fact.shape, Direction::kForward, fact.value);
      }
    }
  }

  void PropagateToResults(const LinalgCall& call) {
    const LinalgOp op = call.op();
    for (const llvm::User* user : call.users()) {
      const auto* field = llvm::dyn_cast<llvm::ExtractValueInst>(user);
      if (field == nullptr || !field->getType()->isVectorTy()) continue;
      Record(field,
             ShapeOfPort(op, op.Results()[field->getIndices()[0]],
                         map_.row_major_),
             Direction::kForward, &call);
    }
  }

  void PropagateBackward(const llvm::Value* value) {
    const auto* inst = llvm::dyn_cast<llvm::Instruction>(value);
    if (inst == nullptr) return;
    for (const llvm::Use& use : inst->operands()) {
      const std::optional<Shape> wanted = ShapeReadBy(use, map_);
      if (!wanted) continue;
      if (const std::optional<Shape> own = map_.Of(use.get())) {
        if (*own != *wanted) map_.reshapes_.push_back({&use, *wanted});
      } else if (CanTakeShape(use.get())) {
        Record(use.get(), *wanted, Direction::kBackward, inst);
      }
    }
  }

  ShapeMap map_;
  int round_ = 0;
};

const char* DirectionName(Direction direction) {
  if (direction == Direction::kSeed) return "seed";
  return direction == Direction::kForward ? "forward" : "backward";
}

const ShapeFact* ShapeMap::FactOf(const llvm::Value* value) const {
  const auto found = positions_.find(value);
  return found == positions_.end() ? nullptr : &facts_[found->second];
}

std::optional<Shape> ShapeMap::Of(const llvm::Value* value) const {
  const ShapeFact* fact = FactOf(value);
  return fact == nullptr ? std::nullopt : std::optional(fact->shape);
}

ShapeMap InferShapes(const llvm::Function& function, bool row_major) {
  return ShapeInference().Run(function, row_major);
}

std::optional<Shape> ShapeReadBy(const llvm::Use& use, const ShapeMap& shapes) {
  if (LaneCount(use->getType()) == 0) return std::nullopt;
  const auto* user = llvm::cast<llvm::Instruction>(use.getUser());
  if (const MatrixMultiply* product = AsProduct(user)) {
    if (use.getOperandNo() == MatrixMultiplyAdd::kAddendOperand)
      return product->shape();
    return use.getOperandNo() == 0 ? product->lhs_shape()
                                   : product->rhs_shape();
  }
  if (const auto* transpose = llvm::dyn_cast<MatrixTranspose>(user)) {
    return transpose->input_shape();
  }
  if (const auto* call = llvm::dyn_cast<LinalgCall>(user)) {
    const LinalgOp op = call->op();
    return ShapeOfPort(op, op.Operands()[use.getOperandNo()],
                       shapes.row_major());
  }
  // A view addresses lanes, whatever their shape.
  if (llvm::isa<MatrixView>(user)) return std::nullopt;
  if (const auto* update = llvm::dyn_cast<MatrixUpdate>(user);
      update != nullptr && use.getOperandNo() == 1)
    return update->lanes().shape();
  return shapes.Of(user);
}

}  // namespace matlower
