// Moves the matrices that a loop reloads, and the work on them, ahead of it.
//
//   for (i = 0; i < n; i++) out[i] = *a * *b * x[i];
//
// LLVM must redo `*a * *b` in each trip, as `out` might overlap either. Here a
// run-time test settles that. There is no second copy of the loop: an outer one
// does the shared work, and then all trips, or only one if the test fails.
//
// It also drops the copy that LLVM carries around `*sum += x[i]`.

#ifndef MATLOWER_CC_HOIST_HOIST_H_
#define MATLOWER_CC_HOIST_HOIST_H_

#include "cc/target/target.h"
#include "llvm/IR/Function.h"

namespace matlower {

// Returns whether it changed anything.
bool HoistSharedWork(llvm::Function& function, const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_HOIST_HOIST_H_
