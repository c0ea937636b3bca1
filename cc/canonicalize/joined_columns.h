// Makes whole matrices of the ones that are loaded and stored a column at a
// time, as MLIR's are. In row-major code, those are rows.

#ifndef MATLOWER_CC_CANONICALIZE_JOINED_COLUMNS_H_
#define MATLOWER_CC_CANONICALIZE_JOINED_COLUMNS_H_

#include "llvm/IR/Function.h"

namespace matlower {

// Whether `function` has both a matrix intrinsic and a shuffle.
bool MayJoinColumns(const llvm::Function& function);

// Before:                                 After:
//   %a0 = load <8 x float>, ptr %p          %a = load <16 x float>, ptr %p
//   %a1 = load <8 x float>, ptr %p+32       %m = call @llvm.matrix...(%a, ...)
//   %a = shufflevector %a0, %a1, <0..15>    store %m, ptr %q
//   %m = call @llvm.matrix...(%a, ...)
//   store (shufflevector %m, <0..7>), ptr %q
//   store (shufflevector %m, <8..15>), ptr %q+32
//
// The columns may be any constant stride apart, and may each go through the
// same lane-wise work on their way.
//
// Requires: `function` has no unreachable block.
// Ensures: the control flow is unchanged. Returns whether `function` changed.
bool JoinColumns(llvm::Function& function);

}  // namespace matlower

#endif  // MATLOWER_CC_CANONICALIZE_JOINED_COLUMNS_H_
