#include "cc/transpose/orientation.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "cc/cost/algebra.h"
#include "cc/shape/shape_map.h"
#include "cc/transpose/choice_graph.h"
#include "cc/transpose/folds.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/CFG.h"

namespace matlower {
namespace {

// Costs are in cycles. These two only break ties: in favour of
// fewer transposes, and then of changing less.
constexpr double kCostOfFreeTranspose = 0x1p-2;
constexpr double kCostOfReorienting = 0x1p-16;

constexpr double kAssumedTripCount = 8;
constexpr unsigned kMaxLoopDepth = 4;

// A sequence of transposes, each given by its input's shape, less those that
// move nothing or cancel.
class Permutation {
 public:
  void Append(std::optional<Shape> shape) {
    if (!shape || shape->IsVector()) return;
    if (!steps_.empty() && steps_.back().Transposed() == *shape) {
      steps_.pop_back();
    } else {
      steps_.push_back(*shape);
    }
  }
  int size() const { return static_cast<int>(steps_.size()); }

 private:
  llvm::SmallVector<Shape, 3> steps_;
};

// The shape of a slice: its first column is a run down one column of `source`.
std::optional<Shape> GuessSliceShape(llvm::ArrayRef<int> mask, Shape source) {
  const int64_t lanes = std::ssize(mask);
  int64_t rows = 1;
  while (rows < lanes && mask[rows] > mask[rows - 1] &&
         mask[rows] / source.rows == mask[0] / source.rows) {
    ++rows;
  }
  if (lanes % rows != 0) return std::nullopt;
  return Shape{rows, lanes / rows};
}

class OrientationChooser {
 public:
  OrientationChooser(llvm::Function& function, const llvm::LoopInfo& loops,
                     const CoreModel& core)
      : loops_(loops), core_(core) {
    for (llvm::BasicBlock* block :
         llvm::ReversePostOrderTraversal<llvm::Function*>(&function)) {
      for (llvm::Instruction& inst : *block) order_.push_back(&inst);
    }
    const ShapeMap inferred = InferShapes(function);
    FindShapes(inferred);
    FindAmbiguousValues(inferred);
  }

  Orientations Choose() && {
    for (const llvm::Instruction* inst : llvm::reverse(order_))
      AddChoice(*inst);
    for (const llvm::Instruction* inst : order_) {
      for (const llvm::Use& use : inst->operands()) AddCostsOf(use);
    }
    const std::vector<bool> answers = graph_.Solve();
    for (llvm::Instruction* inst : order_) {
      const int choice = ChoiceOf(inst);
      if (choice != ChoiceGraph::kFixed && answers[choice]) {
        plan_.reoriented.push_back(inst);
      }
    }
    return std::move(plan_);
  }

 private:
  // Shape inference stops at shuffles, which can be reoriented all the same.
  void FindShapes(const ShapeMap& inferred) {
    for (const ShapeFact& fact : inferred.facts()) {
      plan_.shapes[fact.value] = fact.shape;
    }
    for (const llvm::Instruction* inst : order_) {
      for (const llvm::Use& use : inst->operands()) {
        const std::optional<Shape> shape = ShapeReadBy(use, inferred);
        if (shape && llvm::isa<llvm::ShuffleVectorInst>(use.get())) {
          plan_.shapes.try_emplace(use.get(), *shape);
        }
      }
    }
    for (const llvm::Instruction* inst : order_) {
      if (!CanReorient(*inst) || plan_.shapes.contains(inst)) continue;
      const auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(inst);
      for (const llvm::Value* operand : inst->operand_values()) {
        std::optional<Shape> shape = plan_.ShapeOf(operand);
        if (shape && shuffle != nullptr) {
          shape = GuessSliceShape(shuffle->getShuffleMask(), *shape);
        }
        if (shape) plan_.shapes.try_emplace(inst, *shape);
      }
    }
  }

  // Lane-wise work on operands of two shapes could be said to have either, as
  // could all the lane-wise work around it. Costs that hang on which was found
  // first would let rounds undo each other, so these values are not reoriented.
  void FindAmbiguousValues(const ShapeMap& inferred) {
    const auto shares_shape = [](const llvm::Value* value) {
      const auto* inst = llvm::dyn_cast<llvm::Instruction>(value);
      return inst != nullptr &&
             (llvm::isa<llvm::PHINode>(inst) || IsLaneWise(*inst));
    };
    for (const Reshape& reshape : inferred.reshapes()) {
      const Shape own = plan_.shapes.at(reshape.use->get());
      if (own.IsVector() && reshape.read_as.IsVector()) continue;
      ambiguous_.insert(reshape.use->get());
      if (shares_shape(reshape.use->getUser())) {
        ambiguous_.insert(reshape.use->getUser());
      }
    }
    for (size_t next = 0; next < ambiguous_.size(); ++next) {
      const llvm::Value* value = ambiguous_[next];
      if (LaneCount(value->getType()) == 0 || llvm::isa<llvm::Constant>(value))
        continue;
      for (const llvm::User* user : value->users()) {
        if (shares_shape(user)) ambiguous_.insert(user);
      }
      if (shares_shape(value)) {
        ambiguous_.insert_range(
            llvm::cast<llvm::User>(value)->operand_values());
      }
    }
  }

  int ChoiceOf(const llvm::Value* value) const {
    return choices_.lookup_or(value, ChoiceGraph::kFixed);
  }

  double Frequency(const llvm::Value* value) const {
    const auto* inst = llvm::dyn_cast<llvm::Instruction>(value);
    const unsigned depth =
        inst == nullptr ? 0 : loops_.getLoopDepth(inst->getParent());
    return std::pow(kAssumedTripCount, std::min(depth, kMaxLoopDepth));
  }

  // Users get their choices first.
  void AddChoice(const llvm::Instruction& inst) {
    const std::optional<Shape> shape = plan_.ShapeOf(&inst);
    if (!shape || !CanReorient(inst) || TransposesForFree(&inst)) return;
    if (IsPartOfProduct(inst)) {
      choices_[&inst] = ChoiceOf(inst.user_back());
      return;
    }
    if (ambiguous_.contains(&inst) && !llvm::isa<MatrixMultiply>(inst)) return;
    const auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(&inst);
    if (shape->IsVector() && shuffle == nullptr &&
        !llvm::isa<MatrixMultiply>(inst)) {
      return;
    }
    const int choice = choices_[&inst] = graph_.AddChoice();
    ChoiceGraph::Costs costs = {{{0, 0}, {kCostOfReorienting, 0}}};
    if (shuffle != nullptr) {
      for (const int reoriented : {0, 1}) {
        if (IsStrided(*shuffle, *shape, reoriented == 1)) {
          costs[reoriented][0] +=
              RearrangeCycles(shape->size(), core_) * Frequency(&inst);
        }
      }
    }
    graph_.AddCosts(choice, ChoiceGraph::kFixed, costs);
  }

  // A widening cast that is reoriented with its product.
  bool IsPartOfProduct(const llvm::Instruction& inst) const {
    if (!inst.isCast()) return false;
    const llvm::Use* operand = ProductOperandOf(inst.getOperandUse(0));
    return operand != nullptr &&
           plan_.OperandShape(*operand) == plan_.ShapeOf(&inst);
  }

  // Whether the lanes of a column come from scattered places, which is as much
  // work as a transpose. The first two lanes stand for all.
  bool IsStrided(const llvm::ShuffleVectorInst& shuffle, Shape shape,
                 bool reoriented) const {
    if (shape.size() == 1) return false;
    int first = shuffle.getMaskValue(0);
    int second =
        shuffle.getMaskValue(reoriented && !shape.IsVector() ? shape.rows : 1);
    if (reoriented) {
      first = plan_.ReorientedMaskElement(shuffle, first);
      second = plan_.ReorientedMaskElement(shuffle, second);
    }
    return second != first && second != first + 1;
  }

  // How often `transposes` transposes on the way to `use` move each element.
  static int MovesPerElement(const llvm::Use& use, int transposes,
                             bool user_reoriented) {
    if (llvm::isa<llvm::ExtractElementInst>(use.getUser())) return 0;
    const llvm::Use* operand = ProductOperandOf(use);
    if (operand == nullptr || transposes > 1) return transposes;
    const Shape shape = llvm::cast<MatrixMultiply>(operand->getUser())->shape();
    const bool is_left = (operand->getOperandNo() == 0) != user_reoriented;
    return RearrangesOperand(user_reoriented ? shape.Transposed() : shape,
                             is_left, transposes == 1)
               ? 1
               : 0;
  }

  // Looks through one transpose. Any other is a reshape's, and stays.
  void AddCostsOf(const llvm::Use& use) {
    const auto* user = llvm::cast<llvm::Instruction>(use.getUser());
    const llvm::Value* source = use.get();
    if (LaneCount(source->getType()) == 0 || IgnoresLaneOrder(use)) return;
    if (llvm::isa<MatrixTranspose>(user) &&
        llvm::none_of(user->users(), llvm::IsaPred<MatrixTranspose>)) {
      return;
    }
    std::optional<Shape> between;
    if (const auto* transpose = llvm::dyn_cast<MatrixTranspose>(source)) {
      between = transpose->input_shape();
      source = transpose->input();
    }
    const int from = ChoiceOf(source);
    const int to = ChoiceOf(user);
    if (from == to && !between) return;
    if (from == ChoiceGraph::kFixed && TransposesForFree(source)) return;

    int64_t elements = LaneCount(source->getType());
    if (llvm::isa<llvm::ShuffleVectorInst>(user)) {
      elements = std::min(elements, LaneCount(user->getType()));
    }
    const double weight = RearrangeCycles(elements, core_) *
                          std::min(Frequency(source), Frequency(user));
    ChoiceGraph::Costs costs = {};
    for (const int source_reoriented : {0, 1}) {
      for (const int user_reoriented : {0, 1}) {
        Permutation permutation;
        if (source_reoriented == 1 && from != ChoiceGraph::kFixed) {
          permutation.Append(plan_.shapes.at(source).Transposed());
        }
        permutation.Append(between);
        if (user_reoriented == 1) permutation.Append(plan_.OperandShape(use));
        costs[source_reoriented][user_reoriented] =
            (weight *
             MovesPerElement(use, permutation.size(), user_reoriented == 1)) +
            (kCostOfFreeTranspose * permutation.size());
      }
    }
    graph_.AddCosts(from, to, costs);
  }

  const llvm::LoopInfo& loops_;
  const CoreModel& core_;
  std::vector<llvm::Instruction*> order_;
  Orientations plan_;
  llvm::SetVector<const llvm::Value*> ambiguous_;
  ChoiceGraph graph_;
  llvm::DenseMap<const llvm::Value*, int> choices_;
};

}  // namespace

Orientations ChooseOrientations(llvm::Function& function,
                                const llvm::LoopInfo& loops,
                                const CoreModel& core) {
  return OrientationChooser(function, loops, core).Choose();
}

}  // namespace matlower
