// Decides where each matrix lives, and what to do where two may overlap.

#ifndef MATLOWER_CC_PLANNER_STORAGE_PLACEMENT_H_
#define MATLOWER_CC_PLANNER_STORAGE_PLACEMENT_H_

#include "absl/status/status.h"
#include "cc/plan/plan.h"
#include "cc/planner/analysis/memory_effects.h"

namespace matlower {

// Moves to memory the matrices that are large, that a loop touches, or that are
// indexed at run time, and pads the columns of those that products use. Adds
// the steps that bring in vectors from code that isn't lowered.
absl::Status PlaceMatrices(Plan& plan);

// Guards each loop that writes the program's memory while it still reads it.
void PlanOverlapChecks(const MemoryEffects& memory, Plan& plan);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_STORAGE_PLACEMENT_H_
