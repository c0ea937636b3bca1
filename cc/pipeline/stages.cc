#include "cc/pipeline/stages.h"

#include <vector>

#include "cc/ir/matrix_ops.h"
#include "cc/pipeline/find_by_name.h"
#include "cc/pipeline/planning.h"
#include "llvm/IR/InstIterator.h"

namespace matlower {
namespace {

bool Always(const Options& /*options*/) { return true; }

bool HasMatrixIntrinsic(const llvm::Function& function) {
  return llvm::any_of(
      llvm::instructions(function),
      [](const llvm::Instruction& inst) { return IsMatrixIntrinsic(&inst); });
}

}  // namespace

llvm::ArrayRef<Stage> AllStages() {
  static constexpr Stage kStages[] = {
      {"emit", "Plans the matrix code and emits loops and vector kernels",
       Always, NeedsPlan, PlanAndEmit},
  };
  return kStages;
}

absl::StatusOr<const Stage*> FindStage(std::string_view name) {
  return FindByName(AllStages(), "stage", name);
}

std::vector<const Stage*> DefaultStages(const Options& options) {
  std::vector<const Stage*> stages;
  for (const Stage& stage : AllStages()) {
    if (stage.is_default(options)) stages.push_back(&stage);
  }
  return stages;
}

bool HasLeftovers(const llvm::Function& function) {
  return HasMatrixIntrinsic(function);
}

}  // namespace matlower
