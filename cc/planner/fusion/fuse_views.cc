#include "cc/planner/fusion/fuse_views.h"

#include <cstdint>
#include <optional>

#include "cc/ir/small_frame.h"
#include "cc/planner/fusion/assembly.h"
#include "cc/planner/fusion/grouped_operand.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

// Past this size, reading a product's right operand with a stride misses the
// cache at every k, and a transposed copy is cheaper.
constexpr int64_t kMaxStridedRhsBytes = 64 << 10;

// A shuffle of up to this many registers is straight code. That is several
// times as fast as a loop over a table of lanes, but grows with the mask.
constexpr int64_t kMaxShuffledRegisters = 64;

int64_t RegistersOf(StepGraph& graph, const llvm::Instruction& shuffle) {
  return llvm::divideCeilSigned(
      LaneCount(shuffle.getType()),
      graph.plan().target.Lanes(shuffle.getType()->getScalarType()));
}

// Whether the rectangles of a shuffle are so small that whole registers are
// better put together by permutations.
bool IsFragmented(StepGraph& graph, const llvm::Instruction& view,
                  const Rearrangement& layout) {
  const int64_t registers = RegistersOf(graph, view);
  return registers <= kMaxShuffledRegisters &&
         llvm::count_if(layout.patches, [&](const Patch& patch) {
           return patch.access.extent.size() * registers < layout.shape.size();
         }) > 4;
}

// Whether `request` would do better to read a copy of `view` than to read its
// input with a stride.
bool PrefersCopy(StepGraph& graph, const llvm::Instruction& view,
                 Request request, int strided_readers) {
  if (!MayCopyForSpeed(view)) return false;
  const Node& node = graph.NodeOf(request);
  if (node.role == Role::kRhs) {
    const Shape result = graph.plan().steps[request.step].shape();
    return result.rows >= 64 &&
           node.access.extent.size() * view.getType()->getScalarSizeInBits() >
               8 * kMaxStridedRhsBytes;
  }
  return strided_readers > 1 ||
         graph.loops().getLoopDepth(graph.PositionOf(request).getParent()) >
             graph.loops().getLoopDepth(view.getParent());
}

// Sends the requests that can read through `view` on to its inputs, and
// returns the others.
Requests ReadThrough(StepGraph& graph, llvm::Instruction& view,
                     const Rearrangement& layout, const Requests& requests) {
  const auto patches = graph.Through(layout, requests);
  int strided_readers = 0;
  for (const auto& [request, patch] : llvm::zip_equal(requests, patches)) {
    if (patch && patch->access.IsStrided() &&
        graph.NodeOf(request).role != Role::kRhs) {
      ++strided_readers;
    }
  }
  Requests rest;
  for (const auto& [request, patch] : llvm::zip_equal(requests, patches)) {
    Node& node = graph.NodeOf(request);
    if (!patch || (patch->access.IsStrided() && !node.access.IsStrided() &&
                   PrefersCopy(graph, view, request, strided_readers))) {
      rest.push_back(request);
      continue;
    }
    node.value = view.getOperand(patch->input);
    node.access = patch->access;
    graph.Ask(request);
  }
  return rest;
}

void AddShuffle(StepGraph& graph, llvm::Instruction& shuffle,
                const Requests& requests) {
  const int step = graph.Materialize(shuffle, requests, Step::Kind::kShuffle);
  const bool by_table = RegistersOf(graph, shuffle) > kMaxShuffledRegisters;
  graph.plan().steps[step].looped = by_table;
  for (llvm::Value* input : shuffle.operand_values()) {
    graph.AskWhole(step, input,
                   by_table && !llvm::isa<llvm::UndefValue>(input));
  }
}

// Gives an element-wise step the `shape` of a view that it reads, if all else
// that it touches is evenly spaced, and so can be read in any shape.
void ReshapeStep(StepGraph& graph, Step& step, Shape shape) {
  const auto fits = [&](int matrix, const Access& access) {
    return access.IsLinear() &&
           (matrix == kNone || graph.plan().matrices[matrix].IsDense());
  };
  if (step.kind != Step::Kind::kCompute || step.product ||
      step.shape().size() != shape.size() ||
      !fits(step.result, step.result_access) ||
      !llvm::all_of(step.nodes, [&](const Node& node) {
        return fits(node.matrix, node.access);
      }))
    return;
  step.result_access = step.result_access.Reshaped(shape);
  for (Node& node : step.nodes) node.access = node.access.Reshaped(shape);
}

}  // namespace

void VisitView(StepGraph& graph, llvm::Instruction& view,
               const Rearrangement& layout, const Requests& requests) {
  const Requests rest = ReadThrough(graph, view, layout, requests);
  if (rest.empty()) return;
  // Registers can't be written a rectangle at a time.
  if (layout.patches.empty() || IsFragmented(graph, view, layout) ||
      (layout.patches[0].access.extent != layout.shape &&
       graph.IsSmall(view))) {
    return AddShuffle(graph, view, rest);
  }
  const int matrix = graph.plan().AddMatrix(
      &view, view.getType()->getScalarType(), layout.shape, Home::kRegisters);
  graph.Bind(rest, matrix);
  for (const Patch& patch : layout.patches) {
    const Access to = Access::Of(patch.access.extent,
                                 Access::Whole(layout.shape).Lane(patch.origin),
                                 1, layout.shape.rows);
    graph.Ask(graph.AddPart(view, matrix, to, view.getOperand(patch.input),
                            patch.access));
  }
}

void VisitStridedView(StepGraph& graph, MatrixView& view,
                      const Requests& requests) {
  StridedLanes lanes = view.lanes().Merged();
  if (lanes.axes.size() > 2) return Assemble(graph, view, requests);
  lanes.axes.resize(2, {.extent = 1, .step = 0});
  const Shape shape = lanes.shape();
  const Rearrangement layout{
      shape,
      {{.access = Access::Of(shape, lanes.offset, lanes.axes[0].step,
                             lanes.axes[1].step)}}};
  for (const Request request : requests) {
    if (!graph.IsSmall(view) && !layout.Through(graph.NodeOf(request).access))
      ReshapeStep(graph, graph.plan().steps[request.step], shape);
  }
  VisitView(graph, view, layout, requests);
}

void VisitShuffle(StepGraph& graph, llvm::ShuffleVectorInst& shuffle,
                  const Requests& requests) {
  if (requests.size() == 1 &&
      ReadGroups(graph.plan().steps[requests[0].step], requests[0].node,
                 graph.plan().target)) {
    graph.Ask(requests[0]);
    return;
  }
  const std::optional<Rearrangement> layout = SplitMask(
      shuffle.getShuffleMask(), LaneCount(shuffle.getOperand(0)->getType()),
      graph.values().ShapeOf(&shuffle));
  if (layout) return VisitView(graph, shuffle, *layout, requests);
  AddShuffle(graph, shuffle, requests);
}

}  // namespace matlower
