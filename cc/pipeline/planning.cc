#include "cc/pipeline/planning.h"

#include <optional>

#include "cc/emit/emit.h"
#include "cc/ir/alias_analysis.h"
#include "cc/plan/planner.h"
#include "cc/plan/report.h"
#include "cc/shape/shape_map.h"
#include "cc/target/target.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"

namespace matlower {

bool NeedsPlan(const llvm::Function& function) {
  return NeedsLowering(function);
}

absl::Status WithPlan(llvm::Function& function, const StageContext& context,
                      llvm::function_ref<absl::Status(const Plan&)> use) {
  std::optional<LocalAliasAnalysis> aliases;
  if (!context.options.minimal) aliases.emplace(function);
  Target target = DescribeTarget(function, context.tti(function));
  if (context.options.amx_emulate) target.amx_int8 = target.amx_bf16 = false;
  const absl::StatusOr<Plan> plan =
      MakePlan(function, InferShapes(function), target,
               {.allow_contract = context.options.allow_contract,
                .aliases = aliases ? &aliases->results() : nullptr});
  // It holds handles on instructions that `use` may erase.
  aliases.reset();
  return plan.ok() ? use(*plan) : plan.status();
}

absl::StatusOr<bool> PlanAndEmit(llvm::Function& function,
                                 const StageContext& context) {
  bool changed = false;
  const absl::Status status =
      WithPlan(function, context, [&](const Plan& plan) {
        llvm::OptimizationRemarkEmitter remarks(&function);
        EmitRemarks(plan, remarks);
        changed = !plan.lowered.empty();
        return Emit(function, plan);
      });
  if (!status.ok()) return status;
  return changed;
}

}  // namespace matlower
