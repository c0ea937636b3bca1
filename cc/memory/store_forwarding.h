// Avoids the stall of a load that straddles several recent stores.

#ifndef MATLOWER_CC_MEMORY_STORE_FORWARDING_H_
#define MATLOWER_CC_MEMORY_STORE_FORWARDING_H_

#include "cc/target/core_model.h"
#include "llvm/IR/Function.h"

namespace matlower {

// A matrix that is put together from blocks or elements is then read in whole
// vectors, which no CPU forwards. Where that happens on the stack and within
// one basic block, this shuffles the stored values instead.
void ForwardStraddledStores(llvm::Function& function, const CoreModel& core);

}  // namespace matlower

#endif  // MATLOWER_CC_MEMORY_STORE_FORWARDING_H_
