// The stage `gather`, which makes vector calls of independent scalar ones.

#ifndef MATLOWER_CC_MATH_GATHER_H_
#define MATLOWER_CC_MATH_GATHER_H_

#include "cc/target/target.h"
#include "llvm/IR/Function.h"

namespace matlower {

// Finds scalar calls of one mathematical function that run together and don't
// depend on each other, as those of an unrolled loop do, and makes one call on
// a vector of them. The arithmetic around them goes into vectors as well.
//
// Before:
//   %x0 = fmul double %r0, %c0  ; where %c0 is cos(%a0), and so on for 1 and 2
// After:
//   %c = call <3 x double> @matlower.math.cos.v3f64(<3 x double> %a)
//   %x = fmul <3 x double> %r, %c
//
// Each lane does just the operations that its scalar did. Returns whether
// `function` changed.
bool GatherMathCalls(llvm::Function& function, const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_MATH_GATHER_H_
