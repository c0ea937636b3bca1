#include "cc/raise/pinning.h"

#include "cc/ir/small_frame.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/InstIterator.h"

namespace matlower::raising {

bool SetPinned(llvm::Function& function, bool is_pinned) {
  bool changed = false;
  for (llvm::Instruction& inst :
       llvm::make_early_inc_range(llvm::instructions(function))) {
    auto* load = llvm::dyn_cast<MatrixLoad>(&inst);
    if (load == nullptr ||
        load->getOperandBundle(kRaised).has_value() == is_pinned ||
        (is_pinned && !IsMarkedRaised(inst)))
      continue;
    // An unknown bundle may do anything, which the attribute narrows again.
    llvm::SmallVector<llvm::OperandBundleDef, 1> bundles;
    if (is_pinned)
      bundles.emplace_back(kRaised.str(), llvm::ArrayRef<llvm::Value*>());
    llvm::CallBase* copy =
        llvm::CallBase::Create(load, bundles, load->getIterator());
    copy->copyMetadata(*load);
    MarkRaised(*copy);
    if (is_pinned) {
      copy->setMemoryEffects(
          llvm::MemoryEffects::argMemOnly(llvm::ModRefInfo::Ref) |
          llvm::MemoryEffects::inaccessibleMemOnly());
    } else {
      copy->removeFnAttr(llvm::Attribute::Memory);
    }
    load->replaceAllUsesWith(copy);
    load->eraseFromParent();
    changed = true;
  }
  return changed;
}

}  // namespace matlower::raising
