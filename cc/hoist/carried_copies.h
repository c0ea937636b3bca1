// Stops a loop from carrying a second copy of a matrix that it updates in
// memory.

#ifndef MATLOWER_CC_HOIST_CARRIED_COPIES_H_
#define MATLOWER_CC_HOIST_CARRIED_COPIES_H_

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/IR/Instructions.h"

namespace matlower {

// For `*sum += x[i]`, LLVM keeps the store but makes the load a phi. That suits
// a scalar, while a large matrix is then copied in each trip. If memory holds
// `phi`'s value on every way in, returns a new load of it. Otherwise null.
llvm::LoadInst* ReloadCarried(llvm::PHINode& phi, llvm::AAResults& aliases);

}  // namespace matlower

#endif  // MATLOWER_CC_HOIST_CARRIED_COPIES_H_
