// Chooses each step's loops, register block and packing.

#ifndef MATLOWER_CC_PLANNER_BLOCKING_H_
#define MATLOWER_CC_PLANNER_BLOCKING_H_

#include "absl/status/status.h"
#include "cc/plan/plan.h"
#include "llvm/Analysis/LoopInfo.h"

namespace matlower {

// Decides which steps loop, and the kernel of each product. What a loop touches
// has to be in memory, so this comes before `PlaceMatrices`.
absl::Status ChooseLoops(Plan& plan);

// Decides the blocks of the other steps, which depend on where their matrices
// live, and adds the scratch matrices for packing.
void ChooseBlockings(const llvm::LoopInfo& loops, Plan& plan);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_BLOCKING_H_
