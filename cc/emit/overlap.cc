#include "cc/emit/overlap.h"

#include <algorithm>
#include <cstdint>

#include "cc/emit/vector/loops.h"
#include "cc/emit/vector/memory_access.h"
#include "cc/memory/overlap_check.h"

namespace matlower {
namespace {

llvm::Value* EmitOverlaps(Frame& frame, const Step& step) {
  OverlapCheck check(frame.builder());
  const auto range_of = [&](const Matrix& place) {
    return check.RangeOf(place.pointer, place.layout(), place.run_time_stride);
  };
  const Matrix& result = frame.plan().matrices[step.result];
  const AddressRange written = range_of(result);
  for (const int index : step.overlapping) {
    const Node& node = step.nodes[index];
    const Matrix& operand = frame.plan().MatrixOf(node);
    check.Compare(range_of(operand), written,
                  step.MayOverwrite(node) && operand.HasLayoutOf(result));
  }
  return check.any();
}

// `direct`, or `scratch` if `overlaps`.
View SelectView(llvm::IRBuilderBase& builder, llvm::Value* overlaps,
                const View& scratch, const View& direct, Shape shape) {
  View view = direct;
  // The call emits nothing, but keeps SROA from making a select for each store.
  view.base = builder.CreateStripInvariantGroup(
      builder.CreateSelect(overlaps, scratch.base, direct.base));
  view.align = std::min(direct.align, scratch.align);
  view.alias_tags = llvm::AAMDNodes();
  if (direct.row_step == scratch.row_step &&
      direct.col_step == scratch.col_step) {
    return view;
  }
  // A strided row is written as a column, so its stride is the row step.
  Offset& step = shape.rows == 1 ? view.row_step : view.col_step;
  view.stride_bytes = builder.CreateSelect(
      overlaps, builder.getInt64(shape.rows * direct.element_bytes),
      step.strides != 0
          ? direct.stride_bytes
          : builder.getInt64(step.elements * direct.element_bytes));
  step = {0, 1};
  return view;
}

void CopyBack(Frame& frame, const Step& step) {
  llvm::IRBuilderBase& builder = frame.builder();
  const Matrix& result = frame.plan().matrices[step.result];
  // An array of x86_fp80 has padding, which a store leaves alone.
  const int64_t bytes = StoredType(result.element)->getScalarSizeInBits() / 8;
  const bool packed = bytes == result.element_bytes;
  const Shape shape =
      packed && result.IsDense() ? Shape{result.shape.size(), 1} : result.shape;
  const View from = frame.ViewOf(step.scratch_result, Access::Whole(shape));
  const View to = frame.ViewOf(step.result, Access::Whole(shape));
  const int64_t run = packed ? shape.rows : 1;
  ForEachSpan(builder, shape.cols, 1, [&](llvm::Value* col, int64_t) {
    ForEachSpan(builder, shape.rows, run, [&](llvm::Value* row, int64_t) {
      const View in = from.Shifted(builder, row, col);
      CopyBytes(builder, in, to.Shifted(builder, row, col), run * bytes);
    });
  });
}

}  // namespace

void WriteResult(Frame& frame, const Step& step,
                 llvm::function_ref<void(const View&)> write) {
  const View direct = frame.ViewOf(step.result, step.result_access);
  if (step.overlap == Overlap::kImpossible) return write(direct);

  const View scratch = frame.ViewOf(step.scratch_result, step.result_access);
  if (step.overlap == Overlap::kAssumed) {
    write(scratch);
    return CopyBack(frame, step);
  }
  llvm::Value* overlaps = EmitOverlaps(frame, step);
  write(SelectView(frame.builder(), overlaps, scratch, direct,
                   frame.plan().matrices[step.result].shape));
  EmitIf(frame.builder(), overlaps, [&] { CopyBack(frame, step); });
}

}  // namespace matlower
