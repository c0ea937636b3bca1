// Makes Linux seem to grant an emulated program the use of tiles.

#ifndef MATLOWER_CC_AMX_EMULATED_PERMISSION_H_
#define MATLOWER_CC_AMX_EMULATED_PERMISSION_H_

#include "llvm/IR/InstrTypes.h"

namespace matlower {

// Whether `inst` is an arch_prctl system call, made through the C library or by
// inline assembly, that may ask for tiles or read the permissions back. It is
// false once `GrantTilePermission` has seen the call.
bool MayConcernTilePermission(const llvm::Instruction& inst);

// Adds code after such a call that reports success for a request for tiles, and
// sets their bits in a mask of the features that are supported or permitted.
// The call stays, for the sake of any tile code that is not emulated.
void GrantTilePermission(llvm::CallBase& call);

}  // namespace matlower

#endif  // MATLOWER_CC_AMX_EMULATED_PERMISSION_H_
