#include "cc/hoist/carried_copies.h"

#include <algorithm>
#include <optional>

#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower {
namespace {

// How many instructions to look back from the end of a block.
constexpr int kMaxDistance = 64;

// The load or store by which `place` holds `value` at the end of `block`, or
// null.
const llvm::Instruction* FindAccess(const llvm::MemoryLocation& place,
                                    const llvm::Value& value,
                                    const llvm::BasicBlock* block,
                                    llvm::AAResults& aliases) {
  int distance = 0;
  for (; block != nullptr; block = block->getSinglePredecessor()) {
    for (const llvm::Instruction& inst : llvm::reverse(*block)) {
      if (llvm::getLoadStorePointerOperand(&inst) == place.Ptr &&
          !inst.isVolatile() && !inst.isAtomic() &&
          (&inst == &value || inst.getOperand(0) == &value))
        return &inst;
      if (++distance > kMaxDistance ||
          llvm::isModSet(aliases.getModRefInfo(&inst, place)))
        return nullptr;
    }
  }
  return nullptr;
}

// The alignment of `place`, if it holds `phi`'s value on every way in.
llvm::MaybeAlign AlignIfHeld(const llvm::MemoryLocation& place,
                             const llvm::PHINode& phi,
                             llvm::AAResults& aliases) {
  llvm::Align align(llvm::Value::MaximumAlignment);
  for (const llvm::Use& input : phi.incoming_values()) {
    const llvm::Instruction* access =
        FindAccess(place, *input, phi.getIncomingBlock(input), aliases);
    if (access == nullptr) return std::nullopt;
    align = std::min(align, llvm::getLoadStoreAlignment(access));
  }
  return align;
}

}  // namespace

llvm::LoadInst* ReloadCarried(llvm::PHINode& phi, llvm::AAResults& aliases) {
  for (llvm::Value* incoming : phi.incoming_values()) {
    if (!llvm::isa<llvm::Instruction>(incoming)) continue;
    for (llvm::User* user : incoming->users()) {
      auto* store = llvm::dyn_cast<llvm::StoreInst>(user);
      if (store == nullptr) continue;
      if (const llvm::MaybeAlign align =
              AlignIfHeld(llvm::MemoryLocation::get(store).getWithoutAATags(),
                          phi, aliases)) {
        llvm::IRBuilder<> builder(&*phi.getParent()->getFirstInsertionPt());
        return builder.CreateAlignedLoad(phi.getType(),
                                         store->getPointerOperand(), align);
      }
    }
  }
  return nullptr;
}

}  // namespace matlower
