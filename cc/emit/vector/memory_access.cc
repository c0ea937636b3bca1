#include "cc/emit/vector/memory_access.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "cc/plan/plan.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"
#include "llvm/Analysis/VectorUtils.h"

namespace matlower {
namespace {

// A masked access stalls on a recent store anywhere in its full width, while
// exact pieces are forwarded. So there, masks only replace three pieces or
// more.
bool PrefersMask(const View& view, int count) {
  return view.target->HasMasksAndPermutes() && !view.is_volatile &&
         StoredType(view.element) == view.element &&
         llvm::popcount(static_cast<unsigned>(count)) > (view.is_old ? 1 : 2);
}

llvm::Constant* PrefixMask(llvm::IRBuilderBase& builder, int count, int width) {
  llvm::SmallVector<llvm::Constant*, 16> bits(width, builder.getFalse());
  std::fill_n(bits.begin(), count, builder.getTrue());
  return llvm::ConstantVector::get(bits);
}

void StoreRun(llvm::IRBuilderBase& builder, const View& view, Run run,
              llvm::Value* vector) {
  const auto width = static_cast<int>(LaneCount(vector->getType()));
  if (view.IsVectorizable()) {
    if (run.count + view.spare_rows >= width) {
      run.count = width;
    } else if (PrefersMask(view, run.count)) {
      llvm::Value* address = view.Address(builder, run.start);
      builder
          .CreateMaskedStore(vector, address, view.AlignAt(run.start),
                             PrefixMask(builder, run.count, width))
          ->setAAMetadata(view.alias_tags);
      return;
    }
  }
  for (int done = 0; done < run.count;) {
    const int piece = view.IsVectorizable()
                          ? static_cast<int>(llvm::bit_floor(
                                static_cast<unsigned>(run.count - done)))
                          : 1;
    Store(builder, view, run.start + kNextElement * done,
          piece == 1 ? builder.CreateExtractElement(vector, done)
                     : Subvector(builder, vector, done, piece));
    done += piece;
  }
}

}  // namespace

std::optional<Run> FindRun(const View& view,
                           llvm::ArrayRef<std::optional<Offset>> offsets) {
  while (!offsets.empty() && !offsets.back()) offsets = offsets.drop_back();
  if (offsets.empty() || !offsets.front()) return std::nullopt;
  const Offset start = *offsets.front();
  for (const auto [lane, offset] : llvm::enumerate(offsets)) {
    // Padding between two columns is in memory too, if the columns are padded.
    const bool fits =
        offset ? *offset == start + kNextElement * static_cast<int64_t>(lane)
               : view.spare_rows > 0;
    if (!fits) return std::nullopt;
  }
  return Run{start, static_cast<int>(offsets.size())};
}

llvm::Value* Load(llvm::IRBuilderBase& builder, const View& view, Offset offset,
                  llvm::Type* type) {
  // On AVX, LLVM 22 hangs on a shuffle that repeats the low half of a volatile
  // load.
  if (view.is_volatile && view.target->isa == Isa::kAvx &&
      LaneCount(type) > SquareSide(view.element)) {
    const int64_t side = SquareSide(view.element);
    llvm::SmallVector<llvm::Value*, 4> parts;
    for (int64_t lane = 0; lane < LaneCount(type); lane += side) {
      parts.push_back(
          Load(builder, view, offset + kNextElement * lane,
               llvm::FixedVectorType::get(
                   view.element, std::min(side, LaneCount(type) - lane))));
    }
    return llvm::concatenateVectors(builder, parts);
  }
  llvm::LoadInst* load = builder.CreateAlignedLoad(
      type->getWithNewType(StoredType(view.element)),
      view.Address(builder, offset), view.AlignAt(offset), view.is_volatile);
  load->setAAMetadata(view.alias_tags);
  return load->getType() == type ? load : builder.CreateTrunc(load, type);
}

void Store(llvm::IRBuilderBase& builder, const View& view, Offset offset,
           llvm::Value* value) {
  llvm::Type* stored =
      value->getType()->getWithNewType(StoredType(view.element));
  if (stored != value->getType()) value = builder.CreateZExt(value, stored);
  builder
      .CreateAlignedStore(value, view.Address(builder, offset),
                          view.AlignAt(offset), view.is_volatile)
      ->setAAMetadata(view.alias_tags);
}

llvm::Value* LoadRun(llvm::IRBuilderBase& builder, const View& view, Run run,
                     int width, int64_t slack) {
  auto* type = llvm::FixedVectorType::get(view.element, width);
  llvm::Value* vector = llvm::Constant::getNullValue(type);
  const bool whole = run.count + slack >= width && width > 1;
  if (!view.IsVectorizable() || (run.count <= 1 && !whole)) {
    for (int lane = 0; lane < run.count; ++lane) {
      vector = builder.CreateInsertElement(
          vector,
          Load(builder, view, run.start + kNextElement * lane, view.element),
          lane);
    }
    return vector;
  }
  if (whole) return Load(builder, view, run.start, type);
  if (PrefersMask(view, run.count)) {
    llvm::CallInst* load = builder.CreateMaskedLoad(
        type, view.Address(builder, run.start), view.AlignAt(run.start),
        PrefixMask(builder, run.count, width), vector);
    load->setAAMetadata(view.alias_tags);
    return load;
  }
  const auto half =
      static_cast<int>(llvm::bit_floor(static_cast<unsigned>(width - 1)));
  const int low = std::min(half, run.count);
  llvm::Value* first = LoadRun(builder, view, {run.start, low}, half, 0);
  llvm::Value* second =
      LoadRun(builder, view, {run.start + kNextElement * half, run.count - low},
              width - half, 0);
  return llvm::concatenateVectors(builder, {first, second});
}

void StoreLanes(llvm::IRBuilderBase& builder, const View& view,
                llvm::ArrayRef<std::optional<Offset>> offsets,
                llvm::Value* vector) {
  if (const std::optional<Run> run = FindRun(view, offsets)) {
    return StoreRun(builder, view, *run, vector);
  }
  if (offsets.size() == 1) return;
  const auto width = static_cast<int>(offsets.size());
  const auto half = static_cast<int>(llvm::bit_floor(offsets.size() - 1));
  StoreLanes(builder, view, offsets.take_front(half),
             Subvector(builder, vector, 0, half));
  StoreLanes(builder, view, offsets.drop_front(half),
             Subvector(builder, vector, half, width - half));
}

void CopyBytes(llvm::IRBuilderBase& builder, const View& from, const View& to,
               int64_t bytes) {
  llvm::Value* source = from.Address(builder, from.start);
  llvm::Value* target = to.Address(builder, to.start);
  if (source->getType()->getPointerAddressSpace() == 0 &&
      target->getType()->getPointerAddressSpace() == 0) {
    builder.CreateMemCpy(target, to.AlignAt(to.start), source,
                         from.AlignAt(from.start), bytes);
    return;
  }
  // The C library's memcpy reaches no other address space.
  const auto copy = [&](llvm::Value* offset, int64_t size) {
    llvm::Value* piece = builder.CreateAlignedLoad(
        llvm::FixedVectorType::get(builder.getInt8Ty(), size),
        builder.CreatePtrAdd(source, offset), llvm::Align(1));
    builder.CreateAlignedStore(piece, builder.CreatePtrAdd(target, offset),
                               llvm::Align(1));
  };
  ForEachSpan(builder, bytes, std::max(8, to.target->vector_bits / 8), copy);
}

}  // namespace matlower
