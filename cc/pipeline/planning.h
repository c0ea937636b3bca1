// Connects the planner and the emitter to the pipeline.

#ifndef MATLOWER_CC_PIPELINE_PLANNING_H_
#define MATLOWER_CC_PIPELINE_PLANNING_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cc/pipeline/stages.h"

namespace matlower {

struct Plan;

// Whether a plan of `function` would have anything to show.
bool HasPlan(const llvm::Function& function);

// Plans `function` and hands the plan to `use`.
absl::Status WithPlan(llvm::Function& function, const StageContext& context,
                      llvm::function_ref<absl::Status(const Plan&)> use);

// The emit stage.
absl::StatusOr<bool> PlanAndEmit(llvm::Function& function,
                                 const StageContext& context);

}  // namespace matlower

#endif  // MATLOWER_CC_PIPELINE_PLANNING_H_
