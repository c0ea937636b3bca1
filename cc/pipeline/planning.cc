#include "cc/pipeline/planning.h"

#include "cc/canonicalize/canonicalize.h"
#include "cc/emit/emit.h"
#include "cc/ir/alias_analysis.h"
#include "cc/ir/factorization_records.h"
#include "cc/planner/planner.h"
#include "cc/report/report.h"
#include "cc/shape/shape_map.h"
#include "cc/target/target.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"

namespace matlower {
namespace {

// The analyses end here, as they hold handles on what emission will erase.
absl::StatusOr<Plan> PlanFunction(llvm::Function& function,
                                  const StageContext& context) {
  Target target = DescribeTarget(function, context.tti(function));
  if (context.options.amx_emulate) target.amx_int8 = target.amx_bf16 = false;
  const ShapeMap shapes = InferShapes(function);
  PlanOptions options{.allow_contract = context.options.allow_contract};
  if (context.options.minimal)
    return MakePlan(function, shapes, target, options);

  LocalAliasAnalysis aliases(function);
  llvm::LoopInfo loops(aliases.dominators());
  llvm::ScalarEvolution evolution =
      aliases.MakeScalarEvolution(function, loops);
  options.aliases = &aliases.results();
  options.evolution = &evolution;
  return MakePlan(function, shapes, target, options);
}

}  // namespace

bool HasPlan(const llvm::Function& function) {
  return HasFactorizationRecords(function) || NeedsLowering(function);
}

absl::Status WithPlan(llvm::Function& function, const StageContext& context,
                      llvm::function_ref<absl::Status(const Plan&)> use) {
  const absl::StatusOr<Plan> plan = PlanFunction(function, context);
  return plan.ok() ? use(*plan) : plan.status();
}

absl::StatusOr<bool> PlanAndEmit(llvm::Function& function,
                                 const StageContext& context) {
  // The slots would be in the frame, and this stage may run alone.
  bool changed = AlignCoroutineFrame(function);
  absl::Status status = WithPlan(function, context, [&](const Plan& plan) {
    llvm::OptimizationRemarkEmitter remarks(&function);
    EmitRemarks(plan, context.options.row_major, remarks);
    changed |= !plan.lowered.empty();
    return Emit(function, plan);
  });
  if (!status.ok()) return status;
  return DropFactorizationRecords(function) || changed;
}

}  // namespace matlower
