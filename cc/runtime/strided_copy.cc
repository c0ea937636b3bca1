#include "cc/runtime/strided_copy.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <type_traits>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"

namespace matlower {
namespace {

using Axis = ItemLayout::Axis;

// A run of at least one chunk is copied whole: by chunks, or when it is long
// enough to repay a call, by memcpy.
constexpr int64_t kChunk = 16;
constexpr int64_t kLongRun = 256;
// Enough for an innermost loop.
constexpr int64_t kManyItems = 8;

template <int64_t kSize>
void CopyPiece(char* to, const char* from,
               std::integral_constant<int64_t, kSize> /*size*/) {
  std::memcpy(to, from, kSize);
}

void CopyPiece(char* to, const char* from, int64_t size) {
  if (size >= kLongRun) {
    std::memcpy(to, from, size);
    return;
  }
  const int64_t last = size - kChunk;
#pragma clang loop unroll(disable) vectorize(disable)
  for (int64_t i = 0; i < last; i += kChunk) {
    std::memcpy(to + i, from + i, kChunk);
  }
  std::memcpy(to + last, from + last, kChunk);
}

// Calls `move(strided offset, dense offset, size)` for each piece, and returns
// the dense offset after the last. `axes` has two members or more.
template <typename Size, typename Move>
int64_t WalkAxes(absl::Span<const Axis> axes, int64_t strided, int64_t dense,
                 Size size, Move move) {
  const Axis outer = axes[0];
  const Axis inner = axes[1];
  for (int64_t i = 0; i < outer.extent; ++i, strided += outer.stride) {
    if (axes.size() > 2) {
      dense = WalkAxes(axes.subspan(1), strided, dense, size, move);
      continue;
    }
    for (int64_t j = 0; j < inner.extent; ++j, dense += size) {
      move(strided + (j * inner.stride), dense, size);
    }
  }
  return dense;
}

// The same where neighbouring items are closer together than an item's own
// elements: the innermost loop then follows the items, through memory in order.
template <typename Size, typename Move>
int64_t WalkAcross(Axis items, int64_t item_bytes, absl::Span<const Axis> axes,
                   int64_t strided, int64_t dense, Size size, Move move) {
  if (axes.empty()) {
#pragma clang loop unroll_count(4) vectorize(disable)
    for (int64_t i = 0; i < items.extent; ++i) {
      move(strided + (i * items.stride), dense + (i * item_bytes), size);
    }
    return dense + size;
  }
  for (int64_t i = 0; i < axes[0].extent; ++i, strided += axes[0].stride) {
    dense = WalkAcross(items, item_bytes, axes.subspan(1), strided, dense, size,
                       move);
  }
  return dense;
}

template <int64_t kSize>
constexpr std::integral_constant<int64_t, kSize> kBytes;

template <typename Visit>
void ForEachOffset(absl::Span<const Axis> axes, int64_t start, Visit visit) {
  if (axes.empty()) return visit(start);
  for (int64_t i = 0; i < axes[0].extent; ++i) {
    ForEachOffset(axes.subspan(1), start + (i * axes[0].stride), visit);
  }
}

// Gathers items whose corresponding elements are neighbours, by transposing
// squares of one chunk a side. `count` is a multiple of the side, and an item
// has no fewer elements, which lie at `offsets`.
template <typename Element>
void GatherSquares(const char* array, absl::Span<const int64_t> offsets,
                   int64_t count, char* buffer) {
  constexpr int64_t kSide = kChunk / sizeof(Element);
  using Row = Element __attribute__((vector_size(kChunk)));
  const int64_t elements = std::ssize(offsets);
  for (int64_t next = 0; next < elements; next += kSide) {
    // The last square may repeat some of the one before it.
    const int64_t first = std::min(next, elements - kSide);
    const char* from[kSide];
    for (int64_t i = 0; i < kSide; ++i) from[i] = array + offsets[first + i];
    for (int64_t item = 0; item < count; item += kSide) {
      Row rows[kSide];
      for (int64_t i = 0; i < kSide; ++i) {
        std::memcpy(&rows[i], from[i] + (item * sizeof(Element)), kChunk);
      }
      for (int64_t j = 0; j < kSide; ++j) {
        Row column;
        for (int64_t i = 0; i < kSide; ++i) column[i] = rows[i][j];
        const int64_t place = ((item + j) * elements) + first;
        std::memcpy(buffer + (place * sizeof(Element)), &column, kChunk);
      }
    }
  }
}

}  // namespace

void ItemLayout::AddAxis(int64_t extent, int64_t stride) {
  bytes_ *= extent;
  if (extent == 1) return;
  if (!axes_.empty() && axes_.back().stride == extent * stride) {
    axes_.back() = {.extent = axes_.back().extent * extent, .stride = stride};
  } else {
    axes_.push_back({.extent = extent, .stride = stride});
  }
}

bool ItemLayout::IsDense() const {
  return axes_.empty() ||
         (axes_.size() == 1 && axes_[0].stride == element_size_);
}

template <typename Move>
void ItemLayout::Walk(Axis items, Move move) const {
  absl::InlinedVector<Axis, 4> axes = {items};
  axes.insert(axes.end(), axes_.begin(), axes_.end());
  int64_t piece = element_size_;
  if (!axes_.empty() && axes.back().stride == piece &&
      axes.back().extent * piece >= kChunk) {
    piece *= axes.back().extent;
    axes.pop_back();
  }
  if (axes.size() == 1) axes.insert(axes.begin(), {.extent = 1, .stride = 0});
  const bool is_across =
      axes[0].extent >= kManyItems &&
      std::abs(axes[0].stride) < std::abs(axes.back().stride);
  const auto walk = [&](auto size) {
    if (is_across) {
      WalkAcross(items, bytes_, absl::MakeSpan(axes).subspan(1), 0, 0, size,
                 move);
    } else {
      WalkAxes(axes, 0, 0, size, move);
    }
  };
  switch (piece) {
    case 1:
      return walk(kBytes<1>);
    case 2:
      return walk(kBytes<2>);
    case 4:
      return walk(kBytes<4>);
    case 8:
      return walk(kBytes<8>);
    default:
      return walk(piece);
  }
}

void ItemLayout::Gather(const char* array, int64_t step, int64_t count,
                        char* buffer) const {
  if (step == element_size_ && element_size_ >= 4 && bytes_ >= kChunk &&
      count >= kManyItems) {
    absl::InlinedVector<int64_t, 64> offsets;
    ForEachOffset(axes_, 0, [&](int64_t at) { offsets.push_back(at); });
    const int64_t done = count - (count % (kChunk / element_size_));
    (element_size_ == 4
         ? GatherSquares<uint32_t>
         : GatherSquares<uint64_t>)(array, offsets, done, buffer);
    array += done * step;
    buffer += done * bytes_;
    count -= done;
  }
  Walk({.extent = count, .stride = step},
       [=](int64_t strided, int64_t dense, auto size) {
         CopyPiece(buffer + dense, array + strided, size);
       });
}

void ItemLayout::Scatter(const char* buffer, int64_t count, char* array,
                         int64_t step) const {
  Walk({.extent = count, .stride = step},
       [=](int64_t strided, int64_t dense, auto size) {
         CopyPiece(array + strided, buffer + dense, size);
       });
}

void CopyPastCache(char* to, const char* from, int64_t bytes) {
  // Part of a line would have to be read after all.
  const int64_t head =
      std::min(bytes, -reinterpret_cast<intptr_t>(to) & (kCacheLine - 1));
  const int64_t end = bytes - ((bytes - head) % kCacheLine);
  std::memcpy(to, from, head);
  for (int64_t i = head; i < end; i += kChunk) {
    using Chunk = char __attribute__((vector_size(kChunk)));
    Chunk chunk;
    std::memcpy(&chunk, from + i, kChunk);
    __builtin_nontemporal_store(chunk, reinterpret_cast<Chunk*>(to + i));
  }
  std::memcpy(to + end, from + end, bytes - end);
}

void FinishCopiesPastCache() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
  std::atomic_thread_fence(std::memory_order_release);
}

}  // namespace matlower
