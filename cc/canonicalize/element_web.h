// The versions of one matrix that element writes make, and whether they can
// all live in the memory that the matrix came from.

#ifndef MATLOWER_CC_CANONICALIZE_ELEMENT_WEB_H_
#define MATLOWER_CC_CANONICALIZE_ELEMENT_WEB_H_

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/Instructions.h"

namespace llvm {
class AAResults;
}  // namespace llvm

namespace matlower {

struct ElementWeb {
  // The web around `seed`: an insertelement, a phi, or a load that stands
  // alone.
  static ElementWeb Around(llvm::Instruction& seed);

  // The insertelements and phis, connected through their vector operands.
  llvm::SmallSetVector<llvm::Instruction*, 4> versions;
  // The other values that those start from.
  llvm::SmallSetVector<llvm::Value*, 2> sources;

  // Where the versions are stored, or else the sources loaded. May be null.
  llvm::Value* place = nullptr;
  llvm::Type* type = nullptr;
  llvm::Align alignment;

  // The loads from the place among the sources.
  llvm::SmallVector<llvm::LoadInst*, 1> loads;
  // The stores of versions to the place.
  llvm::SmallSetVector<llvm::Instruction*, 2> stores;
  // The extractelements of versions and loads.
  llvm::SmallVector<llvm::ExtractElementInst*, 4> reads;
  // The remaining uses of versions, which need the whole matrix.
  llvm::SmallVector<llvm::Use*, 2> whole_uses;
};

// A read that can move up to the load that it reads.
bool IsConstantReadOfLoad(const llvm::ExtractElementInst& read);

// Whether each insertelement can write straight to `web.place`: every version
// is still there when it is used, and nothing sees the memory between a write
// and the store that used to make it. Gives up on a web that is spread thinly
// over a large function, which keeps the total time linear.
bool CanLiveInPlace(const ElementWeb& web, llvm::AAResults& aliases);

}  // namespace matlower

#endif  // MATLOWER_CC_CANONICALIZE_ELEMENT_WEB_H_
