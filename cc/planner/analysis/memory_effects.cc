#include "cc/planner/analysis/memory_effects.h"

#include <cstdint>
#include <optional>

#include "cc/memory/memory_op.h"
#include "llvm/Analysis/MemoryLocation.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"

namespace matlower {
namespace {

// One question looks at this many blocks and writers at most.
constexpr int64_t kSearchBudget = 200;

llvm::MemoryLocation LocationOf(const Matrix& place) {
  const llvm::AAMDNodes tags =
      llvm::cast<llvm::Instruction>(place.value)->getAAMetadata();
  if (place.run_time_stride != nullptr) {
    return llvm::MemoryLocation::getBeforeOrAfter(place.pointer, tags);
  }
  return llvm::MemoryLocation(
      place.pointer, llvm::LocationSize::upperBound(place.SpanBytes()), tags);
}

}  // namespace

MemoryEffects::MemoryEffects(llvm::Function& function, llvm::AAResults* aliases)
    : aliases_(aliases), writers_(function) {
  for (const llvm::Instruction& inst : llvm::instructions(function)) {
    const std::optional<MemoryOp> op = MemoryOp::Of(inst);
    if (op && op->stored != nullptr)
      written_objects_.insert(llvm::getUnderlyingObject(op->pointer));
  }
}

bool MemoryEffects::IsIntactAt(const Matrix& loaded,
                               const llvm::Instruction& reader) const {
  const llvm::MemoryLocation place = LocationOf(loaded);
  return NoneBetween(*llvm::cast<llvm::Instruction>(loaded.value), reader,
                     BackwardWalk(kSearchBudget, &writers_),
                     [&](const llvm::Instruction& inst) {
                       return MayClobber(inst, place, aliases_);
                     });
}

bool MemoryEffects::IsWritten(const Matrix& loaded) const {
  return written_objects_.contains(llvm::getUnderlyingObject(loaded.pointer));
}

bool MemoryEffects::MayOverlap(const Matrix& a, const Matrix& b) const {
  return matlower::MayOverlap(LocationOf(a), LocationOf(b), aliases_);
}

int AddPlace(Plan& plan, llvm::Instruction& access, Shape shape) {
  const MemoryOp op = MemoryOp::Of(access).value_or(MemoryOp());
  const int index =
      plan.AddMatrix(&access, op.type->getScalarType(),
                     op.stride != nullptr ? op.shape : shape, Home::kInPlace);
  Matrix& place = plan.matrices[index];
  place.pointer = op.pointer;
  place.align = op.align;
  place.is_volatile = op.is_volatile;
  place.element_bytes = op.element_bytes;
  if (op.stride == nullptr) return index;
  if (const std::optional<MemoryLayout> layout = op.Layout()) {
    place.stride = layout->stride;
  } else {
    place.run_time_stride = op.stride;
  }
  return index;
}

}  // namespace matlower
