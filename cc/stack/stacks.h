// Vectorises loops across a stack of tiny matrices.
//
// A 3x3 matrix fills no register, and a pivot or a norm fills one lane. With a
// lane for each item instead, every operation is on full vectors, and only the
// loads and stores shuffle. Sums keep their order.

#ifndef MATLOWER_CC_STACK_STACKS_H_
#define MATLOWER_CC_STACK_STACKS_H_

#include "cc/target/target.h"
#include "llvm/IR/Function.h"

namespace matlower {

// Returns whether it changed anything.
bool VectorizeStacks(llvm::Function& function, const Target& target,
                     bool allow_contract);

}  // namespace matlower

#endif  // MATLOWER_CC_STACK_STACKS_H_
