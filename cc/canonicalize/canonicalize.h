// The canonicalize stage: stops whole matrices from moving where an element or
// an address will do.

#ifndef MATLOWER_CC_CANONICALIZE_CANONICALIZE_H_
#define MATLOWER_CC_CANONICALIZE_CANONICALIZE_H_

#include "absl/status/statusor.h"
#include "cc/ir/remarks.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace matlower {

inline constexpr Remarks kCanonicalizeRemarks("matlower-canonicalize");

// Whether `function` reads or writes an element of what may be a matrix.
bool HasElementAccess(const llvm::Function& function);

// Makes `m[i][j]` on a matrix in memory a scalar access.
//
// Before:                                After:
//   %m = load <256 x float>, ptr %p        %e = getelementptr float, %p, %i
//   %n = insertelement %m, %x, %i          store float %x, ptr %e
//   store %n, ptr %p
//
// The same goes for the phis and insertelements that LLVM makes of a loop of
// such accesses, wherever nothing can tell that memory is written sooner.
//
// Requires: `function` has no unreachable block.
// Ensures: the control flow is unchanged. Returns whether `function` changed.
absl::StatusOr<bool> ScalarizeElementAccesses(llvm::Function& function);

// Makes internal functions whose callers are all known take and return wide
// vectors through pointers. Returns whether `module` changed.
bool PassMatricesByPointer(llvm::Module& module);

// A coroutine keeps its variables in a frame from `operator new`, which LLVM
// takes to be aligned for all of them, though it is for 16 bytes only. This
// makes the coroutine allocate more, and align its frame itself.
//
// Returns whether `function` changed: only a coroutine that has yet to be split
// does, and only once.
bool AlignCoroutineFrame(llvm::Function& function);

}  // namespace matlower

#endif  // MATLOWER_CC_CANONICALIZE_CANONICALIZE_H_
