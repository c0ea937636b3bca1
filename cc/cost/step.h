// The cycles of a step that has been planned.

#ifndef MATLOWER_CC_COST_STEP_H_
#define MATLOWER_CC_COST_STEP_H_

#include "cc/plan/plan.h"

namespace matlower {

// Fills in `step.cycles` and `step.peak_cycles`, for operands that are in the
// cache. A product on tiles gets no estimate.
void EstimateStep(const Plan& plan, Step& step);

}  // namespace matlower

#endif  // MATLOWER_CC_COST_STEP_H_
