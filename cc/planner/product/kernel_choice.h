// Lists the vector kernels that could compute a product, and picks one.

#ifndef MATLOWER_CC_PLANNER_PRODUCT_KERNEL_CHOICE_H_
#define MATLOWER_CC_PLANNER_PRODUCT_KERNEL_CHOICE_H_

#include "absl/status/status.h"
#include "cc/plan/plan.h"

namespace matlower {

// Requires: `step` has its inner step, its blocking is a single block, and it
// is marked as looped if its result does not fit the registers. `lanes` are
// those of a full register. Fails only if the function forces a choice that is
// impossible.
absl::Status ChooseKernel(const Plan& plan, Step& step, int lanes);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_PRODUCT_KERNEL_CHOICE_H_
