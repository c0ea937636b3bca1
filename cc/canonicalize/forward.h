// The forward stage: a matrix that is stored and loaded again becomes one
// value, so that the work on both sides of the array can fuse.

#ifndef MATLOWER_CC_CANONICALIZE_FORWARD_H_
#define MATLOWER_CC_CANONICALIZE_FORWARD_H_

namespace llvm {
class Function;
}  // namespace llvm

namespace matlower {

// Before:                                After:
//   store(multiply(%a, %b), %tmp)          %p = multiply(%a, %b)
//   %p = load(%tmp)                        store(fadd(%p, %q), %out)
//   store(fadd(%p, %q), %out)
//
// That is done where the store is then dead, or stores zeros. A memset counts
// as a store, and a memcpy as both. A multiply-add whose addend turns out to be
// zero becomes a plain product.
//
// Requires: `function` has no unreachable block.
// Ensures: the control flow is unchanged. Returns whether `function` changed.
bool ForwardStoredMatrices(llvm::Function& function);

}  // namespace matlower

#endif  // MATLOWER_CC_CANONICALIZE_FORWARD_H_
