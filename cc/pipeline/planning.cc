#include "cc/pipeline/planning.h"

#include "cc/ir/matrix_ops.h"
#include "llvm/IR/InstIterator.h"

namespace matlower {

bool NeedsPlan(const llvm::Function& function) {
  return llvm::any_of(
      llvm::instructions(function),
      [](const llvm::Instruction& inst) { return IsMatrixIntrinsic(&inst); });
}

absl::Status WithPlan(llvm::Function& /*function*/,
                      const StageContext& /*context*/,
                      llvm::function_ref<absl::Status(const Plan&)> /*use*/) {
  return absl::UnimplementedError("the planner is not connected yet");
}

absl::StatusOr<bool> PlanAndEmit(llvm::Function& /*function*/,
                                 const StageContext& /*context*/) {
  return false;
}

}  // namespace matlower
