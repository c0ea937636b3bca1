// Turns a plan into loops and vector IR.

#ifndef MATLOWER_CC_EMIT_EMIT_H_
#define MATLOWER_CC_EMIT_EMIT_H_

#include "absl/status/status.h"
#include "cc/plan/plan.h"
#include "llvm/IR/Function.h"

namespace matlower {

// Requires: `plan` was made for `function`, which has not changed since.
// Ensures: the plan's lowered instructions are gone, and the plan is stale.
// Returns an internal error if one of them still has a live user.
absl::Status Emit(llvm::Function& function, const Plan& plan);

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_EMIT_H_
