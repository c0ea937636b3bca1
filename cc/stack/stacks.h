// Vectorises loops across a stack of small matrices.
//
// A 3x3 matrix fills no register, and a pivot or a norm fills one lane. With a
// lane for each item instead, every operation is on full vectors, and only the
// loads and stores shuffle. The lanes last through branches, inner loops and
// factorisations. Sums keep their order, and the last few items are a group
// like any other, so an item's bits don't depend on its place.

#ifndef MATLOWER_CC_STACK_STACKS_H_
#define MATLOWER_CC_STACK_STACKS_H_

#include "cc/target/target.h"
#include "llvm/IR/Function.h"

namespace matlower {

// Whether `function` has anything that the stage may take.
bool MayHaveStacks(const llvm::Function& function);

// Returns whether it changed anything.
bool VectorizeStacks(llvm::Function& function, const Target& target,
                     bool allow_contract);

}  // namespace matlower

#endif  // MATLOWER_CC_STACK_STACKS_H_
