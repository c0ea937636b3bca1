#include "cc/planner/fusion/assembly.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "cc/ir/strided_ops.h"
#include "llvm/ADT/STLExtras.h"

namespace matlower {
namespace {

// Some lanes of `source`, and the lanes of the result that they go to.
struct Piece {
  llvm::Value* source;
  Access from;
  Access to;
  llvm::SmallVector<OuterLoop, 0> outer_loops;
};

// Gives the `Access` of `piece` the two of `loops` that vectors suit best, and
// leaves the others as its outer loops.
void ArrangeLoops(llvm::SmallVector<OuterLoop, 0> loops, Piece& piece) {
  // Stores are dearer to scatter than loads are to gather, so they go in order.
  for (OuterLoop& loop : loops) {
    if (loop.to_step >= 0) continue;
    piece.from.offset += loop.from_step * (loop.trips - 1);
    piece.to.offset += loop.to_step * (loop.trips - 1);
    loop = {loop.trips, -loop.from_step, -loop.to_step};
  }
  llvm::stable_sort(
      loops, [](OuterLoop a, OuterLoop b) { return a.to_step < b.to_step; });
  // A shuffle network transposes blocks whose rows are contiguous.
  if (auto* along = llvm::find_if(
          loops, [](OuterLoop loop) { return loop.from_step == 1; });
      along != loops.end() && along != loops.begin() && loops[0].from_step != 0)
    std::rotate(loops.begin() + 1, along, along + 1);
  loops.resize(std::max<size_t>(loops.size(), 2));
  const Shape extent{loops[0].trips, loops[1].trips};
  piece.from = Access::Of(extent, piece.from.offset, loops[0].from_step,
                          loops[1].from_step);
  piece.to =
      Access::Of(extent, piece.to.offset, loops[0].to_step, loops[1].to_step);
  piece.outer_loops.assign(loops.begin() + 2, loops.end());
}

// A view gathers `lanes` from `source`, and an update scatters it to them.
Piece PieceOf(llvm::Value* source, const StridedLanes& lanes, bool gathers) {
  Piece piece{source};
  (gathers ? piece.from : piece.to).offset = lanes.offset;
  llvm::SmallVector<OuterLoop, 0> loops;
  for (int64_t dense = 1; const auto [extent, step] : lanes.Merged().axes) {
    loops.push_back({extent, gathers ? step : dense, gathers ? dense : step});
    dense *= extent;
  }
  ArrangeLoops(std::move(loops), piece);
  return piece;
}

Piece PieceOf(StepGraph& graph, const MatrixUpdate& update) {
  Piece piece = PieceOf(update.part(), update.lanes(), /*gathers=*/false);
  // In the part's own shape, the product that computes it can be fused.
  const Shape shape = graph.values().ShapeOf(update.part());
  if (piece.to.extent.cols == 1) {
    piece.from = piece.from.Reshaped(shape);
    piece.to = piece.to.Reshaped(shape);
  }
  return piece;
}

// Adds the pieces of the chain that ends in `last`, in order, and returns the
// value that the chain starts from.
llvm::Value* ListUpdates(StepGraph& graph, MatrixUpdate& last,
                         std::vector<Piece>& pieces) {
  llvm::Value* base = nullptr;
  MatrixUpdate* update = &last;
  do {
    pieces.push_back(PieceOf(graph, *update));
    base = update->into();
    update = llvm::dyn_cast<MatrixUpdate>(base);
  } while (update != nullptr && update->hasOneUse() &&
           update->getParent() == last.getParent());
  std::ranges::reverse(pieces);
  return base;
}

// Whether `request` is a store of all of `last` whose memory can take `pieces`.
bool StoresWhole(StepGraph& graph, const llvm::Instruction& last,
                 Request request, llvm::ArrayRef<Piece> pieces) {
  const Step& step = graph.plan().steps[request.step];
  if (!llvm::isa<llvm::StoreInst, MatrixStore>(step.source) || !step.IsCopy() ||
      request.node != 0 || step.shape().size() != LaneCount(last.getType()) ||
      step.source->getParent() != last.getParent())
    return false;
  const Matrix& place = graph.plan().matrices[step.result];
  const auto is_rectangle = [&](const Piece& piece) {
    // An overlap's scratch result has the shape of the place.
    if (piece.to.extent.size() == place.shape.size())
      return piece.to == step.result_access;
    return piece.outer_loops.empty() && Unflatten(piece.to, place.shape);
  };
  return !place.is_volatile &&
         (place.IsDense() || llvm::all_of(pieces, is_rectangle));
}

void AddPiece(StepGraph& graph, llvm::Instruction& last, int matrix,
              const Piece& piece) {
  const Request request =
      graph.AddPart(last, matrix, piece.to, piece.source, piece.from);
  if (!piece.outer_loops.empty()) {
    Step& step = graph.plan().steps[request.step];
    step.kind = Step::Kind::kStridedCopy;
    step.outer_loops = piece.outer_loops;
    graph.NodeOf(request).role = Role::kAddressable;
  }
  graph.Ask(request);
}

// Puts the steps of one assembly in an order in which none of them reads what
// another has overwritten.
class Sequencer {
 public:
  Sequencer(StepGraph& graph, int matrix)
      : plan_(graph.plan()), memory_(graph.memory()), matrix_(matrix) {}

  void Add(Step step) {
    if (writers_.empty() && step.result_access.IsInOrder() &&
        step.shape().size() == result().shape.size())
      return AddBase(std::move(step));
    const LaneRange own = step.LanesWritten();
    if (llvm::any_of(step.nodes, [&](const Node& node) {
          return IsOverwritten(step, own, node);
        })) {
      step = ComputeAhead(std::move(step));
    }
    // These lanes are the same in both, and the base's life now ends sooner.
    for (Node& node : step.nodes) {
      if (base_ != kNone && node.matrix == base_) node.matrix = matrix_;
    }
    written_.Add(own);
    writers_.push_back(std::move(step));
  }

  void Finish() && {
    llvm::append_range(plan_.steps, ahead_);
    llvm::append_range(plan_.steps, writers_);
  }

 private:
  const Matrix& result() const { return plan_.matrices[matrix_]; }

  // The first step writes every lane, so it gets an overlap check as any store
  // does.
  void AddBase(Step step) {
    const Matrix* from =
        step.IsCopy() ? &plan_.MatrixOf(step.nodes[0]) : nullptr;
    if (from != nullptr && from->HasPlaceOf(result())) {
      step.copy_elided = true;
    } else if (from != nullptr && from->home == Home::kRegisters &&
               result().home == Home::kRegisters &&
               from->shape.size() == result().shape.size()) {
      base_ = step.nodes[0].matrix;
    } else {
      written_ = {0, result().shape.size() - 1};
    }
    writers_.push_back(std::move(step));
  }

  bool IsOverwritten(const Step& step, LaneRange own, const Node& node) const {
    if (node.kind != Node::Kind::kRead) return false;
    const Matrix& read = plan_.MatrixOf(node);
    if (node.matrix != base_ && !read.HasPlaceOf(result())) {
      return read.home == Home::kInPlace && result().home == Home::kInPlace &&
             memory_.MayOverlap(read, result());
    }
    const LaneRange lanes = step.LanesRead(node);
    return lanes.Meets(written_) ||
           (lanes.Meets(own) && !step.ReadsInStep(node));
  }

  // Has `step` write to scratch, and returns the step that copies from there.
  Step ComputeAhead(Step step) {
    const Shape extent = step.shape();
    Step copy{.kind = step.kind,
              .source = step.source,
              .position = step.position,
              .result = step.result,
              .result_access = step.result_access,
              .outer_loops = step.outer_loops};
    Shape shape = extent;
    for (auto [in, out] : llvm::zip_equal(step.outer_loops, copy.outer_loops)) {
      in.to_step = out.from_step = shape.size();
      shape.cols *= in.trips;
    }
    step.result =
        plan_.AddMatrix(nullptr, result().element, shape, Home::kRegisters);
    step.result_access = Access::Whole(extent);
    copy.nodes = {{.role = step.nodes[0].role,
                   .value = step.source,
                   .access = step.result_access,
                   .matrix = step.result}};
    ahead_.push_back(std::move(step));
    return copy;
  }

  Plan& plan_;
  const MemoryEffects& memory_;
  int matrix_;
  // The matrix that the result starts as a copy of, if they may share a slot.
  int base_ = kNone;
  // The lanes that no longer hold the old value.
  LaneRange written_;
  std::vector<Step> ahead_;
  std::vector<Step> writers_;
};

}  // namespace

void Assemble(StepGraph& graph, llvm::Instruction& last,
              const Requests& requests) {
  std::vector<Piece> pieces;
  llvm::Value* base = nullptr;
  if (const auto* view = llvm::dyn_cast<MatrixView>(&last)) {
    pieces = {PieceOf(view->from(), view->lanes(), /*gathers=*/true)};
  } else {
    base = ListUpdates(graph, llvm::cast<MatrixUpdate>(last), pieces);
  }
  Plan& plan = graph.plan();
  llvm::Instruction* position = &last;
  int matrix = kNone;
  if (requests.size() == 1 && StoresWhole(graph, last, requests[0], pieces)) {
    Step& store = plan.steps[requests[0].step];
    position = store.position;
    matrix = store.result;
    // A step with no nodes is dropped: the pieces take its place.
    store.nodes.clear();
  } else {
    matrix = graph.AddMatrix(last);
    graph.Bind(requests, matrix);
  }
  plan.matrices[matrix].is_assembled = true;
  if (base != nullptr && !llvm::isa<llvm::UndefValue>(base)) {
    const Access whole =
        Access::Whole(RowAsColumn(plan.matrices[matrix].shape));
    pieces.insert(pieces.begin(), {base, whole, whole});
  }
  for (const Piece& piece : pieces) {
    AddPiece(graph, last, matrix, piece);
    plan.steps.back().position = position;
  }
}

void OrderAssemblies(StepGraph& graph) {
  Plan& plan = graph.plan();
  // The steps of an assembly were added one after the other.
  std::optional<Sequencer> sequencer;
  std::vector<Step> steps = std::exchange(plan.steps, {});
  for (auto [index, step] : llvm::enumerate(steps)) {
    if (step.nodes.empty()) continue;
    const int result = step.result;
    if (result == kNone || !plan.matrices[result].is_assembled) {
      plan.steps.push_back(std::move(step));
      continue;
    }
    if (!sequencer) sequencer.emplace(graph, result);
    sequencer->Add(std::move(step));
    if (index + 1 == steps.size() || steps[index + 1].result != result) {
      std::move(*sequencer).Finish();
      sequencer.reset();
    }
  }
}

}  // namespace matlower
