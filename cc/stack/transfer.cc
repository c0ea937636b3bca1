#include "cc/stack/transfer.h"

#include <algorithm>
#include <cstdint>

#include "cc/emit/vector/memory_access.h"
#include "cc/emit/vector/reader.h"
#include "cc/emit/vector/shuffles.h"
#include "cc/emit/vector/view.h"
#include "llvm/ADT/bit.h"
#include "llvm/Analysis/VectorUtils.h"

namespace matlower {
namespace {

constexpr int64_t kCacheLine = 64;

// The items are its rows, and their elements from `first` on its columns.
View ViewOf(const Group& group, int64_t first) {
  const Stream& stream = group.stream;
  return {.target = &group.target,
          .element = stream.element,
          .start = {first % stream.layout.shape.rows +
                    first / stream.layout.shape.rows * stream.layout.stride},
          .row_step = {stream.step / stream.layout.element_bytes},
          .col_step = kNextElement,
          .base = group.address,
          .element_bytes = stream.layout.element_bytes,
          .align = stream.align};
}

// Items this short are sorted out of whole registers in fewer shuffles.
bool MovesWhole(const Group& group) {
  const int64_t size = group.stream.layout.shape.size();
  return group.stream.HasNoGaps() &&
         (group.target.HasMasksAndPermutes()
              ? size <= 4
              : size < SquareSide(group.stream.element));
}

// Covers an item with stretches that are each one square to transpose. The last
// in a column overlaps the one before, where that saves cutting it up.
void ForEachStretch(const Group& group,
                    llvm::function_ref<void(int64_t, int64_t)> visit) {
  const Shape shape = group.stream.layout.shape;
  const int64_t side =
      std::min<int64_t>(SquareSide(group.stream.element), group.width);
  for (int64_t col = 0; col < shape.cols; ++col) {
    for (int64_t row = 0, count = 0; row < shape.rows; row += count) {
      const int64_t left = shape.rows - row;
      if (left > 1 && left < side && shape.rows >= side)
        row = shape.rows - side;
      count = static_cast<int64_t>(llvm::bit_floor(
          static_cast<uint64_t>(std::min(side, shape.rows - row))));
      visit(col * shape.rows + row, count);
    }
  }
}

}  // namespace

Values LoadGroup(llvm::IRBuilderBase& builder, const Group& group) {
  const auto size = static_cast<int>(group.stream.layout.shape.size());
  Values elements(size);
  if (group.stream.step != 0 && MovesWhole(group)) {
    llvm::Value* all = Load(
        builder, ViewOf(group, 0), {},
        llvm::FixedVectorType::get(group.stream.element, size * group.width));
    for (int element = 0; element < size; ++element) {
      elements[element] = builder.CreateShuffleVector(
          all, llvm::createStrideMask(element, size, group.width));
    }
    return elements;
  }
  ForEachStretch(group, [&](int64_t first, int64_t count) {
    Reader reader(builder, ViewOf(group, first), count);
    for (int64_t col = 0; col < count; ++col) {
      llvm::Value*& element = elements[first + col];
      if (element == nullptr)
        element = reader.Read(ColumnLanes(group.width, 0, col));
    }
  });
  return elements;
}

void StoreGroup(llvm::IRBuilderBase& builder, const Group& group,
                llvm::ArrayRef<llvm::Value*> elements) {
  if (MovesWhole(group)) {
    return Store(
        builder, ViewOf(group, 0), {},
        builder.CreateShuffleVector(
            elements.size() == 1 ? elements.front()
                                 : llvm::concatenateVectors(builder, elements),
            llvm::createInterleaveMask(group.width, elements.size())));
  }
  ForEachStretch(group, [&](int64_t first, int64_t count) {
    const View view = ViewOf(group, first);
    Values vectors(elements.slice(first, count));
    TransposeSquares(builder, vectors);
    // The items are stored in order of address, so that stores to one cache
    // line come together.
    for (int64_t item = 0; item < group.width; ++item) {
      const auto lane = static_cast<int>(item - item % count);
      llvm::Value* vector = vectors[item % count];
      Store(builder, view, view.At(Coord{item, 0}),
            count == 1
                ? builder.CreateExtractElement(vector, lane)
                : Subvector(builder, vector, lane, static_cast<int>(count)));
    }
  });
}

void PrefetchGroup(llvm::IRBuilderBase& builder, const Group& group) {
  const int64_t bytes = group.stream.step * group.width;
  for (int64_t offset = 0; offset < bytes;
       offset += std::max(kCacheLine, group.stream.step)) {
    llvm::Value* address =
        builder.CreatePtrAdd(group.address, builder.getInt64(bytes + offset));
    builder.Insert(group.stream.inst->clone())->setOperand(0, address);
  }
}

}  // namespace matlower
