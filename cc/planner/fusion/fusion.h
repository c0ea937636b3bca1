// Groups a function's matrix instructions into steps.

#ifndef MATLOWER_CC_PLANNER_FUSION_FUSION_H_
#define MATLOWER_CC_PLANNER_FUSION_FUSION_H_

#include "cc/plan/plan.h"
#include "cc/planner/analysis/known_elements.h"
#include "cc/planner/analysis/lowered_values.h"
#include "cc/planner/analysis/memory_effects.h"

namespace llvm {
class LoopInfo;
}  // namespace llvm

namespace matlower {

// Fills in `plan`'s steps, in no order, and the matrices between them.
//
// Users are visited before definitions, so that each value knows all that is
// asked of it. A transpose or slice passes the requests on to its input; a load
// is read where it lies; a computation with one user joins that user's step.
// Whatever remains gets a matrix, in registers for now, and a step of its own.
void BuildSteps(const LoweredValues& values, const MemoryEffects& memory,
                const llvm::LoopInfo& loops, KnownElements& known, Plan& plan);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_FUSION_FUSION_H_
