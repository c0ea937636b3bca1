#include "cc/hoist/carried_copies.h"

#include <algorithm>
#include <optional>

#include "cc/memory/clobbers.h"
#include "cc/memory/memory_op.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower {
namespace {

// How many instructions to look back from each of the phi's predecessors.
constexpr int kMaxDistance = 64;

// The alignment of `place`, if it holds `phi`'s value on every way in.
llvm::MaybeAlign AlignIfHeld(const llvm::MemoryLocation& place,
                             const llvm::PHINode& phi,
                             llvm::AAResults& aliases) {
  using enum BackwardWalk::Verdict;
  llvm::Align align(llvm::Value::MaximumAlignment);
  for (const llvm::Use& input : phi.incoming_values()) {
    const auto visit = [&](const llvm::Instruction& inst) {
      const std::optional<MemoryOp> op = MemoryOp::Of(inst);
      if (op && op->pointer == place.Ptr && op->stride == nullptr &&
          op->IsSimple() && (&inst == input || op->stored == input)) {
        align = std::min(align, op->align);
        return kFound;
      }
      return &inst == input || MayClobber(inst, place, &aliases) ? kClobbered
                                                                 : kGoOn;
    };
    if (!BackwardWalk(kMaxDistance)
             .FindsAtEndOf(*input, *phi.getIncomingBlock(input), visit))
      return std::nullopt;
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
