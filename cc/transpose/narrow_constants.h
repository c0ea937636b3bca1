// LLVM folds the widening of constant weights away, and with it the planner's
// cue for a dot-product kernel. This puts the cast back.

#ifndef MATLOWER_CC_TRANSPOSE_NARROW_CONSTANTS_H_
#define MATLOWER_CC_TRANSPOSE_NARROW_CONSTANTS_H_

namespace llvm {
class Function;
}  // namespace llvm

namespace matlower {

// Acts on large i32 products of a widened operand and a constant whose elements
// fit 8 or 16 bits. Returns whether it changed anything.
bool NarrowConstantFactors(llvm::Function& function);

}  // namespace matlower

#endif  // MATLOWER_CC_TRANSPOSE_NARROW_CONSTANTS_H_
