// Re-brackets chains of products.

#ifndef MATLOWER_CC_TRANSPOSE_CHAINS_H_
#define MATLOWER_CC_TRANSPOSE_CHAINS_H_

#include "absl/status/statusor.h"

namespace llvm {
class Function;
}  // namespace llvm

namespace matlower {

// Turns (AB)v into A(Bv), and so on, where that takes fewer multiplications.
// A chain is a tree of products in one block whose inner results have no other
// use; it may pass through transposes, but not through a fence. Floating-point
// products need `reassoc`, and the new ones get the flags that all share.
// Returns whether `function` changed.
absl::StatusOr<bool> RebracketChains(llvm::Function& function);

// Remarks on the chains that only their flags keep from being re-bracketed.
void ExplainUnbracketedChains(llvm::Function& function);

}  // namespace matlower

#endif  // MATLOWER_CC_TRANSPOSE_CHAINS_H_
