// A plan as text, as JSON and as optimization remarks.

#ifndef MATLOWER_CC_REPORT_REPORT_H_
#define MATLOWER_CC_REPORT_REPORT_H_

#include "cc/plan/plan.h"
#include "llvm/Support/JSON.h"

namespace llvm {
class OptimizationRemarkEmitter;
}  // namespace llvm

namespace matlower {

// All three need the function as it was planned, so they come before `Emit`.
// With `row_major` they speak of the source's matrices, not their transposes.
void PrintPlan(const Plan& plan, llvm::raw_ostream& out,
               bool row_major = false);
llvm::json::Value PlanToJson(const Plan& plan, bool row_major = false);
// Costs nothing unless remarks of the pass "matlower" are asked for.
void EmitRemarks(const Plan& plan, bool row_major,
                 llvm::OptimizationRemarkEmitter& remarks);

}  // namespace matlower

#endif  // MATLOWER_CC_REPORT_REPORT_H_
