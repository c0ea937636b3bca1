// Gives each matrix in the function's own memory a slot.

#ifndef MATLOWER_CC_PLANNER_STORAGE_SLOTS_H_
#define MATLOWER_CC_PLANNER_STORAGE_SLOTS_H_

#include "cc/plan/plan.h"

namespace llvm {
class LoopInfo;
}  // namespace llvm

namespace matlower {

// Register allocation, for memory. The two sides of a copy share a slot unless
// both are needed while they differ, so that a web of phis and insertelements
// is updated in place. Matrices that are never live together reuse a slot.
//
// Requires: the steps are in their final order.
void AssignSlots(const llvm::LoopInfo& loops, Plan& plan);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_STORAGE_SLOTS_H_
