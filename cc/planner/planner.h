// Plans the lowering of a function: what is fused, where each value lives,
// which kernel, which blocking.

#ifndef MATLOWER_CC_PLANNER_PLANNER_H_
#define MATLOWER_CC_PLANNER_PLANNER_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "cc/plan/plan.h"
#include "cc/shape/shape_map.h"
#include "cc/target/target.h"

namespace llvm {
class AAResults;
class ScalarEvolution;
}  // namespace llvm

namespace matlower {

struct PlanOptions {
  // Adds `contract` to every floating-point operation that is emitted.
  bool allow_contract = false;
  // Optional. Without it there are more copies and run-time overlap checks.
  llvm::AAResults* aliases = nullptr;
  // Optional. Without it more run-time indices are clamped, and fewer zeros
  // found.
  llvm::ScalarEvolution* evolution = nullptr;
};

// Whether `function` has a matrix intrinsic or a wide vector.
bool NeedsLowering(const llvm::Function& function);

// Requires: `function` verifies, is column-major, and has no unreachable block
// and no scalable matrix.
// Changes no IR. The plan is valid until `function` changes; if it has no
// `lowered` instructions there is nothing to do.
absl::StatusOr<Plan> MakePlan(llvm::Function& function, const ShapeMap& shapes,
                              const Target& target, const PlanOptions& options);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_PLANNER_H_
