#include "cc/emit/moves.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "cc/emit/compute.h"
#include "cc/emit/vector/loops.h"
#include "cc/emit/vector/memory_access.h"
#include "cc/emit/vector/reader.h"
#include "llvm/ADT/STLExtras.h"

namespace matlower {
namespace {

void ShuffleInRegisters(Frame& frame, const Step& step,
                        llvm::ArrayRef<int> mask) {
  llvm::IRBuilderBase& builder = frame.builder();
  const int64_t input_size = step.nodes[0].access.extent.rows;
  std::array readers{Reader(builder, frame.ViewOf(step.nodes[0]), 1),
                     Reader(builder, frame.ViewOf(step.nodes[1]), 1)};
  const Block block = WholeBlock(builder, step);
  Values values;
  for (const Lanes& lanes : block.registers) {
    std::array wanted{Lanes(lanes.size()), Lanes(lanes.size())};
    for (const auto [index, lane] : llvm::enumerate(lanes)) {
      if (!lane) continue;
      // Any element will do for poison.
      const int source = std::max(0, mask[step.result_access.Lane(*lane)]);
      wanted[source / input_size][index] = Coord{source % input_size, 0};
    }
    llvm::SmallVector<LaneRef, 16> refs(lanes.size());
    for (auto [reader, part] : llvm::zip_equal(readers, wanted)) {
      for (const auto [index, lane] : llvm::enumerate(part)) {
        if (lane) refs[index] = {reader.Read(part), static_cast<int>(index)};
      }
    }
    values.push_back(Gather(builder, refs));
  }
  DefineWhole(frame, step, block, values);
}

// Moves one element at a time, so that the code doesn't grow with the mask.
void ShuffleByTable(Frame& frame, const Step& step, llvm::ArrayRef<int> mask) {
  llvm::IRBuilderBase& builder = frame.builder();
  const int64_t input_size = step.nodes[0].access.extent.rows;
  std::vector<uint32_t> sources;
  for (const int source : mask) sources.push_back(std::max(0, source));
  llvm::Value* table = frame.AddConstant(
      llvm::ConstantDataArray::get(builder.getContext(), sources));
  const auto size = static_cast<int64_t>(mask.size());
  const View result = frame.ViewOf(step.result, Access::Whole({size, 1}));
  llvm::Value* zero = builder.getInt64(0);
  ForEachSpan(builder, size, 1, [&](llvm::Value* lane, int64_t) {
    llvm::Type* entry = builder.getInt32Ty();
    llvm::Value* source = builder.CreateZExt(
        builder.CreateLoad(entry,
                           builder.CreateInBoundsGEP(entry, table, lane)),
        builder.getInt64Ty());
    llvm::Value* index =
        builder.CreateURem(source, builder.getInt64(input_size));
    Values elements;
    for (const Node& input : step.nodes) {
      const View view = frame.ViewOf(input).Shifted(builder, index, zero);
      elements.push_back(view.splat != nullptr
                             ? view.splat
                             : Load(builder, view, view.start, view.element));
    }
    llvm::Value* element = builder.CreateSelect(
        builder.CreateICmpEQ(source, index), elements[0], elements[1]);
    const View out = result.Shifted(builder, lane, zero);
    Store(builder, out, out.start, element);
  });
}

void CopyInLoops(llvm::IRBuilderBase& builder, const Step& step,
                 llvm::ArrayRef<OuterLoop> loops, const View& from,
                 const View& to) {
  if (!loops.empty()) {
    const OuterLoop& loop = loops.back();
    return ForEachSpan(builder, loop.trips, 1, [&](llvm::Value* trip, int64_t) {
      const View in = from.Advanced(builder, trip, {loop.from_step});
      CopyInLoops(builder, step, loops.drop_back(), in,
                  to.Advanced(builder, trip, {loop.to_step}));
    });
  }
  ForEachBlock(
      builder, step.shape(), step.blocking.block,
      [&](llvm::Value* row, llvm::Value* col, Shape shape) {
        const Block block{row, col, shape, BlockLanes(shape, step.blocking)};
        Reader reader(builder, from.Shifted(builder, row, col), shape.cols);
        Values values;
        for (const Lanes& lanes : block.registers)
          values.push_back(reader.Read(lanes));
        StoreBlock(builder, to, block, values);
      });
}

}  // namespace

void EmitShuffle(Frame& frame, const Step& step) {
  const llvm::ArrayRef<int> mask =
      llvm::cast<llvm::ShuffleVectorInst>(step.source)->getShuffleMask();
  if (step.looped) return ShuffleByTable(frame, step, mask);
  ShuffleInRegisters(frame, step, mask);
}

void EmitStridedCopy(Frame& frame, const Step& step) {
  const View from = frame.ViewOf(step.nodes[0]);
  CopyInLoops(frame.builder(), step, step.outer_loops, from,
              frame.ViewOf(step.result, step.result_access));
}

void EmitBitcast(Frame& frame, const Step& step) {
  const View from = frame.ViewOf(step.nodes[0]);
  const View to = frame.ViewOf(step.result);
  CopyBytes(frame.builder(), from, to,
            frame.plan().matrices[step.result].SpanBytes());
}

void EmitImport(Frame& frame, const Step& step) {
  Store(frame.builder(), frame.ViewOf(step.result), {},
        frame.plan().matrices[step.result].value);
}

llvm::Value* EmitExport(Frame& frame, const Step& step) {
  const Node& node = step.nodes[0];
  const View view = frame.ViewOf(node);
  if (node.role == Role::kAddressable) {
    return Load(frame.builder(), view, view.start, step.source->getType());
  }
  return Reader(frame.builder(), view, 1)
      .Read(ColumnLanes(node.access.extent.rows));
}

}  // namespace matlower
