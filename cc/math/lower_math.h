// The stage `math`, which turns mathematical functions into vector code.

#ifndef MATLOWER_CC_MATH_LOWER_MATH_H_
#define MATLOWER_CC_MATH_LOWER_MATH_H_

#include "cc/target/target.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/Module.h"

namespace matlower {

// Replaces each operation of cc/ir/math_ops.h by arithmetic or by calls, and
// does the same for each call on vectors that has the flag `afn`.
//
// A scalar call with that flag stays. If it is in a loop, LLVM's vectoriser is
// offered a form of it for registers of `vectorizer_bits`.
//
// It runs after the matrices are lowered, on values of a register or so.
// Returns whether `function` changed.
bool LowerMath(llvm::Function& function, const Target& target,
               int vectorizer_bits);

// Once the vectoriser has run: turns its calls of those forms into operations,
// which `LowerMath` can then compute in place, and erases the forms. Without
// this they stay calls. Returns whether `module` changed.
bool WithdrawVectorForms(llvm::Module& module);

}  // namespace matlower

#endif  // MATLOWER_CC_MATH_LOWER_MATH_H_
