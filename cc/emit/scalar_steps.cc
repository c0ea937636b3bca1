#include "cc/emit/scalar_steps.h"

#include <algorithm>
#include <cstdint>

#include "cc/emit/vector/lane_wise.h"
#include "cc/emit/vector/loops.h"
#include "cc/emit/vector/memory_access.h"
#include "cc/emit/vector/reader.h"
#include "cc/ir/lane_index.h"

namespace matlower {
namespace {

// Independent accumulators for a reduction whose order is free.
constexpr int64_t kReductionRegisters = 4;

// The view that starts at the lane of `matrix` that `step` names.
View ViewOfLane(Frame& frame, int matrix, const Step& step) {
  llvm::Value* index = LaneIndex(*step.source);
  if (llvm::isa<llvm::ConstantInt>(index)) {
    return frame.ViewOf(matrix,
                        Access::Of({1, 1}, ConstantLane(*step.source), 0, 0));
  }
  llvm::IRBuilderBase& builder = frame.builder();
  const int64_t lanes = frame.plan().matrices[matrix].shape.size();
  View view = frame.ViewOf(matrix, Access::Whole({lanes, 1}));
  llvm::Type* cell =
      llvm::ArrayType::get(builder.getInt8Ty(), view.element_bytes);
  view.base = builder.CreateInBoundsGEP(
      cell, view.base,
      step.index_in_bounds
          ? builder.CreateZExtOrTrunc(index, builder.getInt64Ty())
          : InBoundsLane(builder, index, lanes));
  view.align = view.AlignAt(kNextElement);
  return view;
}

}  // namespace

llvm::Value* EmitExtract(Frame& frame, const Step& step) {
  llvm::IRBuilderBase& builder = frame.builder();
  const Node& node = step.nodes[0];
  const View view = node.role == Role::kAddressable
                        ? ViewOfLane(frame, node.matrix, step)
                        : frame.ViewOf(node);
  if (view.splat != nullptr) return view.splat;
  if (view.base != nullptr)
    return Load(builder, view, view.start, view.element);
  const LaneRef lane = view.registers->Find(view.start.elements);
  return builder.CreateExtractElement(lane.vector, lane.lane);
}

void EmitInsertInMemory(Frame& frame, const Step& step) {
  const View view = ViewOfLane(frame, step.result, step);
  Store(frame.builder(), view, view.start, step.source->getOperand(1));
}

llvm::Value* EmitReduce(Frame& frame, const Step& step) {
  llvm::IRBuilderBase& builder = frame.builder();
  const Reduction reduction(builder, *step.source, frame.plan().allow_contract);
  const Node& node = step.nodes[0];
  const View view = frame.ViewOf(node);
  const int64_t size = node.access.extent.rows;
  const auto read = [&](llvm::Value* row, int64_t skip, int64_t count) {
    return Reader(builder, view.Shifted(builder, row, builder.getInt64(0)), 1)
        .Read(ColumnLanes(count, skip));
  };
  llvm::Value* zero = builder.getInt64(0);
  llvm::Value* total = reduction.start();
  if (node.role != Role::kAddressable) {
    return reduction.Continue(total, read(zero, 0, size));
  }
  const int64_t width = std::min(
      size, kReductionRegisters * frame.plan().target.Lanes(view.element));
  if (reduction.IsOrdered()) {
    Values carried{total};
    EmitLoop(builder, size / width, width, carried, [&](llvm::Value* row) {
      carried[0] = reduction.Continue(carried[0], read(row, 0, width));
    });
    total = carried[0];
  } else {
    Values carried{read(zero, 0, width)};
    EmitLoop(builder, size / width - 1, width, carried, [&](llvm::Value* row) {
      carried[0] = reduction.Combine(carried[0], read(row, width, width));
    });
    total = reduction.Continue(total, carried[0]);
  }
  const int64_t edge = size % width;
  return edge == 0 ? total
                   : reduction.Continue(total, read(zero, size - edge, edge));
}

}  // namespace matlower
