#include "cc/planner/analysis/memory_effects.h"

#include <cstdint>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/MemoryLocation.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/InstIterator.h"

namespace matlower {
namespace {

// Blocks and writers to look at for one question. Keeps planning linear.
constexpr int64_t kSearchBudget = 200;

// A larger constant is handled as a run-time stride, so that sizes computed
// from it at compile time can't overflow.
constexpr unsigned kMaxStrideBits = 28;

llvm::MemoryLocation LocationOf(const Matrix& place) {
  const llvm::AAMDNodes tags =
      llvm::cast<llvm::Instruction>(place.value)->getAAMetadata();
  if (place.run_time_stride != nullptr) {
    return llvm::MemoryLocation::getBeforeOrAfter(place.pointer, tags);
  }
  return llvm::MemoryLocation(
      place.pointer, llvm::LocationSize::upperBound(place.SpanBytes()), tags);
}

bool AreDistinctObjects(const llvm::Value* a, const llvm::Value* b) {
  a = llvm::getUnderlyingObject(a);
  b = llvm::getUnderlyingObject(b);
  if (a == b) return false;
  if (llvm::isIdentifiedObject(a) && llvm::isIdentifiedObject(b)) return true;
  return (llvm::isa<llvm::Argument>(a) && llvm::isIdentifiedFunctionLocal(b)) ||
         (llvm::isa<llvm::Argument>(b) && llvm::isIdentifiedFunctionLocal(a));
}

// Null unless `inst` is an ordinary store or a matrix store.
const llvm::Value* StoredPointer(const llvm::Instruction& inst) {
  if (const auto* strided = llvm::dyn_cast<MatrixStore>(&inst))
    return strided->pointer();
  const auto* store = llvm::dyn_cast<llvm::StoreInst>(&inst);
  return store != nullptr && !store->isAtomic() ? store->getPointerOperand()
                                                : nullptr;
}

template <typename Intrinsic>
int AddStridedPlace(Plan& plan, Intrinsic& call, llvm::Type* element,
                    unsigned pointer_index) {
  const int index =
      plan.AddMatrix(&call, element, call.shape(), Home::kInPlace);
  Matrix& place = plan.matrices[index];
  const llvm::DataLayout& layout = call.getDataLayout();
  place.pointer = call.pointer();
  place.is_volatile = call.is_volatile();
  place.align = call.getParamAlign(pointer_index)
                    .value_or(layout.getABITypeAlign(element));
  // The intrinsics address an array, not a vector.
  place.element_bytes = static_cast<int64_t>(layout.getTypeAllocSize(element));
  if (place.shape.cols == 1) return index;
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(call.stride());
  if (constant != nullptr && constant->getValue().isIntN(kMaxStrideBits)) {
    place.stride = static_cast<int64_t>(constant->getZExtValue());
  } else {
    place.run_time_stride = call.stride();
  }
  return index;
}

}  // namespace

MemoryEffects::MemoryEffects(llvm::Function& function, llvm::AAResults* aliases)
    : aliases_(aliases) {
  for (const llvm::Instruction& inst : llvm::instructions(function)) {
    if (inst.mayWriteToMemory() &&
        !llvm::isa<llvm::AssumeInst, llvm::NoAliasScopeDeclInst>(inst)) {
      writers_[inst.getParent()].push_back(&inst);
    }
    if (const llvm::Value* pointer = StoredPointer(inst)) {
      written_objects_.insert(llvm::getUnderlyingObject(pointer));
    }
  }
}

llvm::ArrayRef<const llvm::Instruction*> MemoryEffects::Writers(
    const llvm::BasicBlock* block, const llvm::Instruction* after,
    const llvm::Instruction* before) const {
  const auto found = writers_.find(block);
  if (found == writers_.end()) return {};
  const llvm::ArrayRef<const llvm::Instruction*> all = found->second;
  const auto* begin = llvm::partition_point(all, [&](const auto* writer) {
    return after != nullptr && !after->comesBefore(writer);
  });
  const auto* end = llvm::partition_point(all, [&](const auto* writer) {
    return before == nullptr || writer->comesBefore(before);
  });
  return {begin, std::max(begin, end)};
}

bool MemoryEffects::MayWrite(const llvm::Instruction& writer,
                             const Matrix& loaded) const {
  // Anything that follows a setjmp may also have happened before it returns.
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&writer);
  if (call != nullptr && call->hasFnAttr(llvm::Attribute::ReturnsTwice))
    return true;
  if (aliases_ != nullptr) {
    return llvm::isModSet(aliases_->getModRefInfo(&writer, LocationOf(loaded)));
  }
  const llvm::Value* written = StoredPointer(writer);
  return written == nullptr || !AreDistinctObjects(written, loaded.pointer);
}

bool MemoryEffects::IsIntactAt(const Matrix& loaded,
                               const llvm::Instruction& reader) const {
  const auto* load = llvm::cast<llvm::Instruction>(loaded.value);
  int64_t budget = kSearchBudget;
  const auto is_clear = [&](const llvm::BasicBlock* block,
                            const llvm::Instruction* before) {
    const auto writers =
        Writers(block, block == load->getParent() ? load : nullptr, before);
    budget -= 1 + static_cast<int64_t>(writers.size());
    return budget >= 0 && llvm::none_of(writers, [&](const auto* writer) {
             return MayWrite(*writer, loaded);
           });
  };
  if (!is_clear(reader.getParent(), &reader)) return false;

  // Walk every path back to the load. One that comes round a loop meets the
  // reader's own block again, whole this time.
  llvm::SmallPtrSet<const llvm::BasicBlock*, 16> seen;
  llvm::SmallVector<const llvm::BasicBlock*> pending{reader.getParent()};
  while (!pending.empty()) {
    const llvm::BasicBlock* block = pending.pop_back_val();
    if (block == load->getParent()) continue;
    for (const llvm::BasicBlock* from : llvm::predecessors(block)) {
      if (!seen.insert(from).second) continue;
      if (!is_clear(from, nullptr)) return false;
      pending.push_back(from);
    }
  }
  return true;
}

bool MemoryEffects::IsWritten(const Matrix& loaded) const {
  return written_objects_.contains(llvm::getUnderlyingObject(loaded.pointer));
}

bool MemoryEffects::MayOverlap(const Matrix& a, const Matrix& b) const {
  if (aliases_ == nullptr) return !AreDistinctObjects(a.pointer, b.pointer);
  return !aliases_->isNoAlias(LocationOf(a), LocationOf(b));
}

int AddPlace(Plan& plan, llvm::Instruction& access, Shape shape) {
  if (auto* load = llvm::dyn_cast<MatrixLoad>(&access)) {
    return AddStridedPlace(plan, *load, load->getType()->getScalarType(), 0);
  }
  if (auto* store = llvm::dyn_cast<MatrixStore>(&access)) {
    return AddStridedPlace(plan, *store,
                           store->matrix()->getType()->getScalarType(), 1);
  }
  const int index =
      plan.AddMatrix(&access, llvm::getLoadStoreType(&access)->getScalarType(),
                     shape, Home::kInPlace);
  Matrix& place = plan.matrices[index];
  place.pointer = llvm::getLoadStorePointerOperand(&access);
  place.align = llvm::getLoadStoreAlignment(&access);
  place.is_volatile = access.isVolatile();
  return index;
}

}  // namespace matlower
