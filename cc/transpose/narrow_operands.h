// LLVM folds away the widening of constant weights, and of activations that
// were just clamped or truncated. That cast is the planner's cue for a
// dot-product kernel, so this puts it back.

#ifndef MATLOWER_CC_TRANSPOSE_NARROW_OPERANDS_H_
#define MATLOWER_CC_TRANSPOSE_NARROW_OPERANDS_H_

namespace llvm {
class Function;
}  // namespace llvm

namespace matlower {

// Acts on large i32 products whose operands are both known to fit 8 or 16 bits.
// Returns whether it changed anything.
bool NarrowOperands(llvm::Function& function);

}  // namespace matlower

#endif  // MATLOWER_CC_TRANSPOSE_NARROW_OPERANDS_H_
