#include "cc/memory/readers.h"

#include <cstdint>
#include <optional>

#include "cc/memory/clobbers.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/IntrinsicInst.h"

namespace matlower {
namespace {

constexpr int64_t kSearchBudget = 2000;

Region RegionAt(const llvm::Instruction& inst, const llvm::Value* pointer,
                const MemoryLayout& layout) {
  Region region{.location = llvm::MemoryLocation(
                    pointer, llvm::LocationSize::upperBound(layout.SpanBytes()),
                    inst.getAAMetadata()),
                .layout = layout};
  region.base = llvm::GetPointerBaseWithConstantOffset(pointer, region.offset,
                                                       inst.getDataLayout());
  return region;
}

std::optional<Region> RegionOf(const llvm::Instruction& inst, bool is_written) {
  if (const auto* block = llvm::dyn_cast<llvm::MemIntrinsic>(&inst)) {
    const auto* length = llvm::dyn_cast<llvm::ConstantInt>(block->getLength());
    if (length == nullptr || length->isZero() ||
        !length->getValue().isIntN(32) || block->isVolatile() ||
        (!is_written && !llvm::isa<llvm::MemTransferInst>(block)))
      return std::nullopt;
    const auto bytes = static_cast<int64_t>(length->getZExtValue());
    return RegionAt(inst, block->getArgOperand(is_written ? 0 : 1),
                    {{bytes, 1}, bytes, 1});
  }
  const std::optional<MemoryOp> op = MemoryOp::Of(inst);
  if (!op || !op->IsSimple() || (op->stored != nullptr) != is_written)
    return std::nullopt;
  const std::optional<MemoryLayout> layout = op->LaneLayout();
  // An x86_fp80 leaves some of its bytes alone.
  if (!layout || layout->element_bytes * 8 != op->type->getScalarSizeInBits())
    return std::nullopt;
  return RegionAt(inst, op->pointer, *layout);
}

bool MayRead(const llvm::Instruction& inst, const llvm::MemoryLocation& place,
             llvm::AAResults& aliases) {
  if (!inst.mayReadFromMemory() || EndedBy(inst) != nullptr ||
      inst.isLifetimeStartOrEnd())
    return false;
  if (const std::optional<Region> read = Region::ReadBy(inst))
    return MayOverlap(read->location, place, &aliases);
  return llvm::isRefSet(aliases.getModRefInfo(&inst, place));
}

}  // namespace

std::optional<Region> Region::ReadBy(const llvm::Instruction& inst) {
  return RegionOf(inst, /*is_written=*/false);
}

std::optional<Region> Region::WrittenBy(const llvm::Instruction& inst) {
  return RegionOf(inst, /*is_written=*/true);
}

bool Region::Covers(const Region& part) const {
  if (base != part.base) return false;
  if (layout.IsDense()) {
    return offset <= part.offset &&
           part.offset + part.layout.SpanBytes() <= offset + layout.SpanBytes();
  }
  return offset == part.offset && layout.shape == part.layout.shape &&
         layout.stride == part.layout.stride &&
         layout.element_bytes == part.layout.element_bytes;
}

const llvm::Value* EndedBy(const llvm::Instruction& inst) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&inst);
  if (call == nullptr) return nullptr;
  return call->getIntrinsicID() == llvm::Intrinsic::lifetime_end
             ? call->getArgOperand(0)
             : llvm::getFreedOperand(call, nullptr);
}

Readers FindReaders(llvm::Instruction& writer, const Region& written,
                    llvm::AAResults& aliases) {
  const bool is_local =
      llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(written.base));
  Readers readers;
  llvm::MemoryLocation place = written.location;
  int64_t budget = kSearchBudget;
  llvm::SmallSetVector<llvm::BasicBlock*, 8> blocks;
  const auto scan = [&](llvm::Instruction* inst) {
    llvm::BasicBlock* block = inst->getParent();
    for (; inst != nullptr; inst = inst->getNextNode()) {
      // A new base is a new place, about which alias analysis says nothing.
      if (--budget < 0 || inst == written.base) {
        readers.are_all = false;
        return;
      }
      if (MayRead(*inst, place, aliases)) readers.found.push_back(inst);
      const std::optional<Region> next = Region::WrittenBy(*inst);
      if (EndedBy(*inst) == written.base || (next && next->Covers(written)))
        return;
      if (!is_local && !llvm::isGuaranteedToTransferExecutionToSuccessor(inst))
        readers.are_all = false;
    }
    blocks.insert_range(llvm::successors(block));
  };
  scan(writer.getNextNode());
  // A scope may not hold for another trip of a loop.
  place.AATags.Scope = place.AATags.NoAlias = nullptr;
  for (size_t next = 0; next < blocks.size() && budget >= 0; ++next)
    scan(&blocks[next]->front());
  return readers;
}

bool IsUnchangedBetween(const llvm::Instruction& from,
                        const llvm::Instruction& to,
                        const llvm::MemoryLocation& place,
                        llvm::AAResults& aliases) {
  return NoneBetween(
      from, to, BackwardWalk(kSearchBudget),
      [&](const llvm::Instruction& inst) {
        const std::optional<Region> written = Region::WrittenBy(inst);
        return written ? MayOverlap(written->location, place, &aliases)
                       : MayClobber(inst, place, &aliases);
      });
}

}  // namespace matlower
