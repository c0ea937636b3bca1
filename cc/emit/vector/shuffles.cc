#include "cc/emit/vector/shuffles.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/bit.h"
#include "llvm/Analysis/VectorUtils.h"

namespace matlower {
namespace {

int Width(const llvm::Value* vector) {
  return static_cast<int>(LaneCount(vector->getType()));
}

llvm::SmallSetVector<llvm::Value*, 4> Sources(llvm::ArrayRef<LaneRef> lanes) {
  llvm::SmallSetVector<llvm::Value*, 4> sources;
  for (const LaneRef ref : lanes) {
    if (ref.vector != nullptr) sources.insert(ref.vector);
  }
  return sources;
}

// `lanes` has no padding.
llvm::Value* GatherExactly(llvm::IRBuilderBase& builder,
                           llvm::ArrayRef<LaneRef> lanes) {
  const auto sources = Sources(lanes);
  if (sources.size() > 2) {
    const size_t half = llvm::bit_floor(lanes.size() - 1);
    return llvm::concatenateVectors(
        builder, {GatherExactly(builder, lanes.take_front(half)),
                  GatherExactly(builder, lanes.drop_front(half))});
  }
  const int width = std::max(Width(sources.front()), Width(sources.back()));
  llvm::SmallVector<int, 16> mask;
  for (const LaneRef ref : lanes) {
    mask.push_back(ref.lane + (ref.vector == sources.front() ? 0 : width));
  }
  if (sources.size() == 1) {
    return llvm::ShuffleVectorInst::isIdentityMask(mask, width)
               ? sources.front()
               : builder.CreateShuffleVector(sources.front(), mask);
  }
  const auto widen = [&](llvm::Value* vector) {
    return Width(vector) == width
               ? vector
               : builder.CreateShuffleVector(
                     vector, llvm::createSequentialMask(0, Width(vector),
                                                        width - Width(vector)));
  };
  llvm::Value* first = widen(sources.front());
  return builder.CreateShuffleVector(first, widen(sources.back()), mask);
}

}  // namespace

size_t CountSources(llvm::ArrayRef<LaneRef> lanes) {
  return Sources(lanes).size();
}

llvm::Value* Gather(llvm::IRBuilderBase& builder,
                    llvm::ArrayRef<LaneRef> lanes) {
  const auto is_real = [](LaneRef ref) { return ref.vector != nullptr; };
  // Padding continues the pattern before it, as that is the cheapest shuffle.
  llvm::SmallVector<LaneRef, 16> filled;
  LaneRef last = *llvm::find_if(lanes, is_real);
  bool ascending = true;
  for (const auto [index, ref] : llvm::enumerate(lanes)) {
    if (is_real(ref)) {
      ascending = ref.lane == static_cast<int>(index) ||
                  (ref.vector == last.vector && ref.lane == last.lane + 1);
      last = ref;
    } else if (ascending && last.lane + 1 < Width(last.vector)) {
      ++last.lane;
    }
    filled.push_back(last);
  }
  return GatherExactly(builder, filled);
}

llvm::Value* Permute(llvm::IRBuilderBase& builder,
                     llvm::ArrayRef<LaneRef> lanes) {
  const auto sources = Sources(lanes);
  if (sources.size() <= 2) return Gather(builder, lanes);
  const auto is_early = [&](LaneRef ref) {
    return ref.vector == sources[0] || ref.vector == sources[1];
  };
  llvm::SmallVector<LaneRef, 16> early;
  for (const LaneRef ref : lanes)
    early.push_back(is_early(ref) ? ref : LaneRef{});
  llvm::Value* joined = Gather(builder, early);
  llvm::SmallVector<LaneRef, 16> rest;
  for (const auto [index, ref] : llvm::enumerate(lanes))
    rest.push_back(is_early(ref) ? LaneRef{joined, static_cast<int>(index)}
                                 : ref);
  return Permute(builder, rest);
}

llvm::Value* Subvector(llvm::IRBuilderBase& builder, llvm::Value* vector,
                       int start, int count) {
  if (count == Width(vector)) return vector;
  return builder.CreateShuffleVector(
      vector, llvm::createSequentialMask(start, count, 0));
}

llvm::Value* FillPadding(llvm::IRBuilderBase& builder, llvm::Value* vector,
                         const Lanes& lanes, llvm::Constant* filler) {
  if (!llvm::is_contained(lanes, std::nullopt)) return vector;
  llvm::SmallVector<int, 16> mask;
  for (const auto [index, lane] : llvm::enumerate(lanes)) {
    mask.push_back(static_cast<int>(lane ? index : index + lanes.size()));
  }
  return builder.CreateShuffleVector(
      vector, builder.CreateVectorSplat(lanes.size(), filler), mask);
}

llvm::Value* ZeroPadding(llvm::IRBuilderBase& builder, llvm::Value* vector,
                         const Lanes& lanes) {
  return FillPadding(
      builder, vector, lanes,
      llvm::Constant::getNullValue(vector->getType()->getScalarType()));
}

llvm::Value* Unpack(llvm::IRBuilderBase& builder, llvm::Value* a,
                    llvm::Value* b, int side, bool high) {
  const int width = Width(a);
  llvm::SmallVector<int, 16> mask;
  for (int lane = 0; lane < width; ++lane) {
    mask.push_back(lane - lane % side + (high ? side / 2 : 0) +
                   lane % side / 2 + lane % 2 * width);
  }
  return builder.CreateShuffleVector(a, b, mask);
}

void TransposeSquares(llvm::IRBuilderBase& builder, Values& vectors) {
  const auto side = static_cast<int>(vectors.size());
  // log2(side) perfect shuffles make a transpose.
  for (int round = 1; round < side; round *= 2) {
    Values next;
    for (int index = 0; index < side; ++index) {
      next.push_back(Unpack(builder, vectors[index / 2],
                            vectors[index / 2 + side / 2], side,
                            index % 2 != 0));
    }
    vectors = std::move(next);
  }
}

void SeparateSquares(llvm::IRBuilderBase& builder, Values& vectors) {
  const auto side = static_cast<int>(vectors.size() / 2);
  llvm::SmallVector<int, 16> even;
  llvm::SmallVector<int, 16> odd;
  for (int lane = 0; lane < Width(vectors.front()); ++lane) {
    even.push_back(lane / side * 2 * side + lane % side);
    odd.push_back(even.back() + side);
  }
  for (int index = 0; index < side; ++index) {
    llvm::Value* a = vectors[index];
    llvm::Value* b = vectors[side + index];
    vectors[index] = builder.CreateShuffleVector(a, b, even);
    vectors[side + index] = builder.CreateShuffleVector(a, b, odd);
  }
}

RegisterSet::RegisterSet(Values vectors, llvm::ArrayRef<Lanes> layout,
                         int64_t rows)
    : vectors_(std::move(vectors)) {
  for (const auto& [vector, lanes] : llvm::enumerate(layout)) {
    for (const auto [lane, at] : llvm::enumerate(lanes)) {
      if (at) places_.try_emplace(at->col * rows + at->row, vector, lane);
    }
  }
}

LaneRef RegisterSet::Find(int64_t lane) const {
  if (places_.empty()) return {vectors_.front(), static_cast<int>(lane)};
  const auto [vector, index] = places_.at(lane);
  return {vectors_[vector], index};
}

void RegisterSet::Insert(llvm::IRBuilderBase& builder, int64_t lane,
                         llvm::Value* scalar) {
  const auto [vector, index] = places_.at(lane);
  vectors_[vector] =
      builder.CreateInsertElement(vectors_[vector], scalar, index);
}

}  // namespace matlower
