#include "cc/emit/vector/reader.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "cc/emit/vector/memory_access.h"
#include "cc/plan/plan.h"
#include "cc/plan/registers.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallSet.h"
#include "llvm/ADT/bit.h"
#include "llvm/Analysis/VectorUtils.h"

namespace matlower {
namespace {

constexpr auto kIsReal = [](const auto& lane) { return lane.has_value(); };

// The lanes that serve as both halves of `offsets`, if there are any.
std::optional<Offsets> CommonHalf(
    llvm::ArrayRef<std::optional<Offset>> offsets) {
  if (offsets.size() % 2 != 0) return std::nullopt;
  Offsets half(offsets.take_front(offsets.size() / 2));
  for (auto [low, high] :
       llvm::zip_equal(half, offsets.drop_front(half.size()))) {
    if (low && high && low != high) return std::nullopt;
    if (!low) low = high;
  }
  return half;
}

// A vector whose length is no power of two is passed as scalars, mostly on the
// stack. To splat one, SSE2's back end would load the 16 bytes around it, and
// so wait for the caller's stores to reach the cache. A fence keeps the load
// scalar.
llvm::Value* SplatArgument(llvm::IRBuilderBase& builder,
                           llvm::ArrayRef<LaneRef> lanes) {
  const LaneRef first = lanes.front();
  if (!llvm::isa_and_nonnull<llvm::Argument>(first.vector) ||
      !first.vector->getType()->getScalarType()->isFloatTy() ||
      llvm::isPowerOf2_64(LaneCount(first.vector->getType())) ||
      LaneCount(first.vector->getType()) < 4 || lanes.size() != 4 ||
      !llvm::all_of(lanes, [&](LaneRef ref) {
        return ref.vector == first.vector && ref.lane == first.lane;
      }))
    return nullptr;
  llvm::Value* scalar = builder.CreateExtractElement(first.vector, first.lane);
  return builder.CreateVectorSplat(
      lanes.size(), builder.CreateArithmeticFence(scalar, scalar->getType()));
}

}  // namespace

Lanes ColumnLanes(int64_t count, int64_t row, int64_t col) {
  Lanes lanes;
  for (int64_t lane = 0; lane < count; ++lane) {
    lanes.push_back(Coord{row + lane, col});
  }
  return lanes;
}

Lanes InColumn(Lanes lanes, int64_t col) {
  for (std::optional<Coord>& lane : lanes) {
    if (lane) lane->col = col;
  }
  return lanes;
}

llvm::Value* Reader::Read(const Lanes& lanes) {
  if (view_.splat != nullptr) return ReadOffsets(Offsets(lanes.size()));
  const Offsets offsets = view_.At(lanes);
  if (const auto found = known_.find(offsets); found != known_.end()) {
    return found->second;
  }
  if (llvm::Value* vector = ReadPermuting(lanes))
    return known_[offsets] = vector;
  if (llvm::Value* column = ReadTransposing(lanes)) return column;
  int64_t slack = view_.spare_rows;
  if (view_.gapless && view_.row_step == kNextElement &&
      llvm::all_of(lanes, [&](auto lane) {
        return !lane || lane->col < overrun_cols_;
      })) {
    slack = std::max(slack, view_.col_step.elements);
  }
  return ReadOffsets(offsets, slack, /*allow_chunks=*/true);
}

LaneRef Reader::FindInRun(Offset start, int64_t count, int64_t index,
                          int64_t width) {
  const int64_t first = index - index % width;
  const int64_t size = std::min(width, count - first);
  Offsets chunk(llvm::PowerOf2Ceil(size));
  for (int64_t lane = 0; lane < size; ++lane)
    chunk[lane] = start + kNextElement * (first + lane);
  return {ReadOffsets(chunk), static_cast<int>(index - first)};
}

// Transposes a thin matrix by permuting whole vectors. Either its rows are
// short and follow each other, or the lanes are a few rows of several columns.
llvm::Value* Reader::ReadPermuting(const Lanes& lanes) {
  const auto width = static_cast<int64_t>(lanes.size());
  if (!view_.target->HasMasksAndPermutes() || view_.base == nullptr ||
      !view_.IsStrided() || !view_.IsVectorizable() || view_.is_volatile ||
      width != view_.target->Lanes(view_.element) || !lanes[0] ||
      (view_.dense_size != 0 && view_.dense_size <= 2 * width))
    return nullptr;
  const int64_t top = lanes[0]->row;
  int64_t rows = 0;
  for (const auto& lane : llvm::make_filter_range(lanes, kIsReal)) {
    if (lane->row < top || lane->col >= cols_) return nullptr;
    rows = std::max(rows, lane->row - top + 1);
  }
  const bool is_column = lanes == InColumn(lanes, lanes[0]->col);
  if (is_column ? view_.row_step != Offset{cols_} || cols_ > kMaxPermuted ||
                      2 * rows <= width
                : rows == 1 || rows > kMaxPermuted)
    return nullptr;
  llvm::SmallVector<LaneRef, 16> refs;
  for (const std::optional<Coord>& lane : lanes) {
    refs.push_back(
        !lane ? LaneRef{}
        : is_column
            ? FindInRun(view_.At({top, 0}), rows * cols_,
                        (lane->row - top) * cols_ + lane->col, width)
            : FindInRun(view_.At({lane->row, 0}), cols_, lane->col, width));
  }
  return CountSources(refs) <= kMaxPermuted ? Permute(builder_, refs) : nullptr;
}

// Where rows are contiguous and a column is wanted, reads short stretches of
// the rows and transposes them. That gives the next few columns as well.
llvm::Value* Reader::ReadTransposing(const Lanes& lanes) {
  if (!view_.IsStrided() || !view_.IsVectorizable() ||
      !llvm::has_single_bit(lanes.size()) || lanes.size() < 2 || !lanes[0] ||
      !lanes[1] || lanes[0] == lanes[1]) {
    return nullptr;
  }
  // A column that is repeated is transposed once, at its own width.
  if (const Lanes half(lanes.begin(), lanes.begin() + lanes.size() / 2);
      view_.base != nullptr &&
      std::equal(half.begin(), half.end(), lanes.begin() + half.size())) {
    llvm::Value* column = Read(half);
    return known_[view_.At(lanes)] =
               llvm::concatenateVectors(builder_, {column, column});
  }
  const int64_t col = lanes[0]->col;
  if (lanes != InColumn(lanes, col) ||
      (view_.registers != nullptr &&
       CountSources(FindInRegisters(view_.At(lanes))) <= 2)) {
    return nullptr;
  }
  const auto width = static_cast<int64_t>(lanes.size());
  int64_t side =
      view_.base != nullptr && width == view_.target->Lanes(view_.element)
          ? std::min(width, TransposedSide(view_.element, *view_.target))
          : std::min(width, SquareSide(view_.element));
  while (side > 1 && col >= cols_ - cols_ % side) side /= 2;
  if (side < 2) return nullptr;

  const int64_t first = col - col % side;
  // Shuffles are cheapest within 128 bits. So stretches that are twice as long
  // are transposed as two sets of such squares, which then swap their halves.
  const int64_t square = std::min(side, SquareSide(view_.element));
  Values vectors;
  for (int64_t top = 0; top < width; top += width * square / side) {
    Values set;
    for (int64_t row = top; row < top + square; ++row) {
      Offsets offsets;
      for (int64_t lane = 0; lane < width; ++lane) {
        const std::optional<Coord>& source = lanes[lane / side * square + row];
        offsets.emplace_back();
        if (source)
          offsets.back() = view_.At({source->row, first + lane % side});
      }
      set.push_back(llvm::any_of(offsets, kIsReal) ? ReadOffsets(offsets)
                    : set.empty()                  ? vectors.back()
                                                   : set.back());
    }
    TransposeSquares(builder_, set);
    vectors.append(set);
  }
  if (side > square) SeparateSquares(builder_, vectors);
  for (int64_t index = 0; index < side; ++index) {
    known_[view_.At(InColumn(lanes, first + index))] = vectors[index];
  }
  return vectors[col - first];
}

llvm::SmallVector<LaneRef, 16> Reader::FindInRegisters(
    OffsetsRef offsets) const {
  llvm::SmallVector<LaneRef, 16> refs;
  for (const std::optional<Offset>& offset : offsets) {
    refs.push_back(offset ? view_.registers->Find(offset->elements)
                          : LaneRef{});
  }
  return refs;
}

llvm::Value* Reader::ReadOffsets(OffsetsRef offsets, int64_t slack,
                                 bool allow_chunks) {
  llvm::Value*& known = known_[Offsets(offsets)];
  if (known != nullptr) return known;
  if (view_.splat != nullptr) {
    known = builder_.CreateVectorSplat(offsets.size(), view_.splat);
  } else if (view_.registers != nullptr) {
    const llvm::SmallVector<LaneRef, 16> refs = FindInRegisters(offsets);
    known = view_.target->isa == Isa::kSse2 ? SplatArgument(builder_, refs)
                                            : nullptr;
    if (known == nullptr) known = Gather(builder_, refs);
  } else {
    known = ReadMemory(offsets, slack, allow_chunks);
  }
  return known;
}

llvm::Value* Reader::ReadMemory(OffsetsRef offsets, int64_t slack,
                                bool allow_chunks) {
  const auto width = static_cast<int>(offsets.size());
  const Offset first = **llvm::find_if(offsets, kIsReal);
  if (llvm::all_of(offsets,
                   [&](auto lane) { return !lane || lane == first; })) {
    llvm::Value*& scalar = scalars_[first];
    if (scalar == nullptr) scalar = Load(builder_, view_, first, view_.element);
    return builder_.CreateVectorSplat(width, scalar);
  }
  if (const std::optional<Run> run = FindRun(view_, offsets)) {
    return LoadRun(builder_, view_, *run, width, slack);
  }
  if (const std::optional<Offsets> half = CommonHalf(offsets)) {
    llvm::Value* vector = ReadOffsets(*half, view_.spare_rows, allow_chunks);
    return llvm::concatenateVectors(builder_, {vector, vector});
  }
  if (allow_chunks) {
    if (llvm::Value* vector = ReadFromChunks(offsets)) return vector;
  }
  if (const Offsets reversed(llvm::reverse(offsets));
      width > 2 && llvm::all_of(offsets, kIsReal) && FindRun(view_, reversed))
    return builder_.CreateVectorReverse(ReadOffsets(reversed));
  const size_t split = llvm::bit_floor(offsets.size() - 1);
  llvm::SmallVector<LaneRef, 16> refs;
  for (const OffsetsRef part :
       {offsets.take_front(split), offsets.drop_front(split)}) {
    llvm::Value* vector =
        llvm::any_of(part, kIsReal) ? ReadOffsets(part) : nullptr;
    for (int lane = 0; lane < static_cast<int>(part.size()); ++lane) {
      refs.push_back({vector, lane});
    }
  }
  return Gather(builder_, refs);
}

// Loads a small dense matrix in the same whole registers that store it, so that
// the loads are forwarded, and picks the lanes out of one or two of those.
llvm::Value* Reader::ReadFromChunks(OffsetsRef offsets) {
  const int lanes = view_.target->Lanes(view_.element);
  if (view_.dense_size == 0 || !IsShuffledWhole(view_.dense_size, lanes) ||
      view_.is_volatile || !view_.IsVectorizable()) {
    return nullptr;
  }
  llvm::SmallSet<int64_t, 4> chunks;
  for (const std::optional<Offset>& offset : offsets) {
    if (offset) chunks.insert(offset->elements / lanes);
  }
  if (chunks.size() > 2) return nullptr;
  llvm::SmallVector<LaneRef, 16> refs;
  for (const std::optional<Offset>& offset : offsets) {
    refs.push_back(
        offset ? FindInRun({}, view_.dense_size, offset->elements, lanes)
               : LaneRef{});
  }
  return Gather(builder_, refs);
}

}  // namespace matlower
