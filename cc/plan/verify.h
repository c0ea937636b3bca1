// Checks the rules that the emitter relies on a plan to keep.

#ifndef MATLOWER_CC_PLAN_VERIFY_H_
#define MATLOWER_CC_PLAN_VERIFY_H_

#include "absl/status/status.h"
#include "cc/plan/plan.h"

namespace matlower {

// Returns an Internal error that names the first step to break a rule, and the
// rule. It takes time in proportion to the plan's size.
absl::Status VerifyPlan(const Plan& plan);

}  // namespace matlower

#endif  // MATLOWER_CC_PLAN_VERIFY_H_
