#include "cc/stack/group/transfer.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "cc/emit/vector/shuffles.h"
#include "cc/stack/analysis/kind.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"
#include "llvm/Analysis/VectorUtils.h"

namespace matlower::stack {
namespace {

// Some adjacent elements of each item. The two starts are i64s.
struct Stretch {
  llvm::Value* first_element;
  llvm::Value* offset;  // In elements, and with the gaps between columns.
  int64_t count;
};

// The side of the squares that are transposed in registers. Without two-source
// permutes, only a shuffle within 128 bits is one instruction.
int64_t SideOf(const Frame& frame, const Items& items) {
  const int64_t bytes = frame.target().HasMasksAndPermutes() ? 32 : 16;
  return std::min<int64_t>(bytes / items.layout.element_bytes, frame.width());
}

// Items this short are sorted out of whole registers in fewer shuffles.
bool MovesWhole(const Frame& frame, const Items& items) {
  const int64_t size = items.layout.shape.size();
  return items.is_one_run && !items.element->isPointerTy() &&
         size * frame.width() * items.layout.element_bytes <= kWideBytes &&
         (frame.target().HasMasksAndPermutes() ? size <= 4
                                               : size < SideOf(frame, items));
}

// Covers an item with stretches. The last in a column overlaps the one before,
// where that saves cutting it up.
void ForEachStretch(Frame& frame, const Items& items, bool is_unrolled,
                    llvm::function_ref<void(const Stretch&)> visit) {
  llvm::IRBuilderBase& builder = frame.builder();
  const MemoryLayout& layout = items.layout;
  const Shape shape =
      layout.IsDense() ? Shape{layout.shape.size(), 1} : layout.shape;
  const int64_t side = SideOf(frame, items);
  const auto spans = [&](int64_t total, int64_t size, auto body) {
    is_unrolled ? UnrollSpans(builder, total, size, body)
                : ForEachSpan(builder, total, size, body);
  };
  spans(shape.cols, 1, [&](llvm::Value* col, int64_t) {
    const auto at = [&](llvm::Value* row, int64_t count) {
      const auto after = [&](int64_t step) {
        return builder.CreateAdd(builder.CreateMul(col, builder.getInt64(step)),
                                 row);
      };
      visit({after(shape.rows), after(layout.stride), count});
    };
    int64_t row = shape.rows / side * side;
    spans(row, side, at);
    while (row < shape.rows) {
      const auto left = static_cast<uint64_t>(shape.rows - row);
      const auto count = static_cast<int64_t>(
          row >= side ? llvm::bit_ceil(left) : llvm::bit_floor(left));
      at(builder.getInt64(std::min(row, shape.rows - count)), count);
      row += count;
    }
  });
}

llvm::Align AlignOf(const Items& items) {
  return llvm::commonAlignment(items.align, items.layout.element_bytes);
}

// A vector for each element of the stretch.
Values LoadStretch(Frame& frame, const Items& items, const Stretch& stretch) {
  llvm::IRBuilderBase& builder = frame.builder();
  const auto load = [&](llvm::Type* type, int64_t item) {
    return builder.CreateAlignedLoad(
        type,
        builder.CreateGEP(items.element, items.pointers[item], stretch.offset),
        AlignOf(items));
  };
  if (stretch.count == 1) {
    llvm::Value* vector = llvm::PoisonValue::get(frame.VectorOf(items.element));
    for (int item = 0; item < frame.width(); ++item)
      vector =
          builder.CreateInsertElement(vector, load(items.element, item), item);
    return {vector};
  }
  Values vectors;
  for (int64_t row = 0; row < stretch.count; ++row) {
    Values parts;
    for (int64_t item = row; item < frame.width(); item += stretch.count) {
      parts.push_back(
          load(llvm::FixedVectorType::get(items.element, stretch.count), item));
    }
    vectors.push_back(parts.size() == 1
                          ? parts.front()
                          : llvm::concatenateVectors(builder, parts));
  }
  TransposeSquares(builder, vectors);
  return vectors;
}

// What each item gets of `vectors`, if they are all splats. Transposing those
// is needless, and crashes LLVM's unoptimised back end for AVX-512.
llvm::Value* SharedPart(llvm::IRBuilderBase& builder,
                        llvm::ArrayRef<llvm::Value*> vectors) {
  if (vectors.size() == 1 || !llvm::all_of(vectors, llvm::getSplatValue))
    return nullptr;
  llvm::Value* part = llvm::PoisonValue::get(llvm::FixedVectorType::get(
      vectors.front()->getType()->getScalarType(), vectors.size()));
  for (const auto [at, vector] : llvm::enumerate(vectors))
    part = builder.CreateInsertElement(part, llvm::getSplatValue(vector), at);
  return part;
}

void StoreStretch(Frame& frame, const Items& items, const Stretch& stretch,
                  Values vectors) {
  llvm::IRBuilderBase& builder = frame.builder();
  const auto count = static_cast<int>(stretch.count);
  llvm::Value* shared = SharedPart(builder, vectors);
  if (shared == nullptr) TransposeSquares(builder, vectors);
  for (int item = 0; item < frame.width(); ++item) {
    llvm::Value* vector = vectors[item % count];
    llvm::Value* part =
        shared != nullptr ? shared
        : count == 1 ? builder.CreateExtractElement(vector, item)
                     : Subvector(builder, vector, item - item % count, count);
    builder.CreateAlignedStore(
        part,
        builder.CreateGEP(items.element, items.pointers[item], stretch.offset),
        AlignOf(items));
  }
}

int64_t Known(const llvm::Value* index) {
  return llvm::cast<llvm::ConstantInt>(index)->getSExtValue();
}

}  // namespace

Items Items::Spaced(Frame& frame, llvm::Value* first, int64_t stride,
                    llvm::Type* element, const MemoryLayout& layout,
                    llvm::Align align) {
  Items items{.element = element,
              .layout = layout,
              .align = align,
              .is_one_run = layout.IsDense() && stride == layout.SpanBytes()};
  for (int lane = 0; lane < frame.width(); ++lane) {
    items.pointers.push_back(frame.builder().CreatePtrAdd(
        first, frame.builder().getInt64(lane * stride)));
  }
  return items;
}

GroupValue LoadItems(Frame& frame, const Items& items,
                     const llvm::SmallBitVector& live) {
  llvm::IRBuilderBase& builder = frame.builder();
  const auto size = static_cast<int>(items.layout.shape.size());
  if (std::cmp_greater(live.count(), kMaxUnrolledElements)) {
    Slot& slot = frame.NewSlot(items.element, size);
    ForEachStretch(frame, items, false, [&](const Stretch& stretch) {
      const Values vectors = LoadStretch(frame, items, stretch);
      for (const auto [at, vector] : llvm::enumerate(vectors)) {
        frame.Store(
            slot,
            builder.CreateAdd(stretch.first_element, builder.getInt64(at)),
            vector);
      }
    });
    return GroupValue::In(slot, size);
  }
  GroupValue value{items.element, std::vector<Element>(size)};
  if (MovesWhole(frame, items)) {
    llvm::Value* all = builder.CreateAlignedLoad(
        llvm::FixedVectorType::get(items.element, size * frame.width()),
        items.pointers.front(), AlignOf(items));
    for (const int at : live.set_bits()) {
      value.elements[at].value = builder.CreateShuffleVector(
          all, llvm::createStrideMask(at, size, frame.width()));
    }
    return value;
  }
  ForEachStretch(frame, items, true, [&](const Stretch& stretch) {
    const int64_t first = Known(stretch.first_element);
    if (llvm::none_of(llvm::seq(first, first + stretch.count),
                      [&](int64_t at) { return live[at]; }))
      return;
    const Values vectors = LoadStretch(frame, items, stretch);
    for (const auto [at, vector] : llvm::enumerate(vectors)) {
      Element& element = value.elements[first + at];
      if (element.IsMissing()) element.value = vector;
    }
  });
  return value;
}

void StoreItems(Frame& frame, const Items& items, const GroupValue& value) {
  llvm::IRBuilderBase& builder = frame.builder();
  if (MovesWhole(frame, items)) {
    Values vectors;
    for (int64_t at = 0; at < value.size(); ++at)
      vectors.push_back(frame.Read(value, at));
    builder.CreateAlignedStore(
        builder.CreateShuffleVector(
            vectors.size() == 1 ? vectors.front()
                                : llvm::concatenateVectors(builder, vectors),
            llvm::createInterleaveMask(frame.width(), vectors.size())),
        items.pointers.front(), AlignOf(items));
    return;
  }
  const bool is_unrolled = value.size() <= kMaxUnrolledElements;
  const Frame::Reader read =
      is_unrolled
          ? [&](llvm::Value* at) { return frame.Read(value, Known(at)); }
          : frame.ReaderOf(value);
  ForEachStretch(frame, items, is_unrolled, [&](const Stretch& stretch) {
    Values vectors;
    for (int64_t at = 0; at < stretch.count; ++at) {
      vectors.push_back(
          read(builder.CreateAdd(stretch.first_element, builder.getInt64(at))));
    }
    StoreStretch(frame, items, stretch, std::move(vectors));
  });
}

}  // namespace matlower::stack
