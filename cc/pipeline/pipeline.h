// Runs stages over a module.

#ifndef MATLOWER_CC_PIPELINE_PIPELINE_H_
#define MATLOWER_CC_PIPELINE_PIPELINE_H_

#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "cc/pipeline/options.h"
#include "cc/pipeline/stages.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/IR/DebugLoc.h"

namespace llvm {
class TargetMachine;
}  // namespace llvm

namespace matlower {

struct Plan;

// A function that a stage could not handle. Later stages skip it.
struct Failure {
  llvm::Function* function = nullptr;
  llvm::DebugLoc location;  // May be empty.
  absl::Status status;
};

struct Outcome {
  bool changed = false;
  std::vector<Failure> failures;

  // OK, or the first failure, with its place at the start of the message.
  absl::Status status() const;
};

// A `TtiLookup` for callers that have no pass manager. `machine` may be null.
class MachineTti {
 public:
  explicit MachineTti(const llvm::TargetMachine* machine);
  ~MachineTti();

  const llvm::TargetTransformInfo& operator()(llvm::Function& function);

 private:
  const llvm::TargetMachine* machine_;
  std::unique_ptr<llvm::TargetTransformInfo> latest_;
};

// Runs `stages` in the order given.
Outcome RunStages(llvm::Module& module, llvm::ArrayRef<const Stage*> stages,
                  const StageContext& context);

// Does the same for one function, without the stages' work across functions.
Outcome RunStages(llvm::Function& function, llvm::ArrayRef<const Stage*> stages,
                  const StageContext& context);

// Runs the default stages.
Outcome Lower(llvm::Module& module, const StageContext& context);

// Does what `Lower` does, but only for the functions with something that LLVM's
// back end cannot take. The others may be lowered and optimised already.
Outcome LowerLeftovers(llvm::Module& module, const StageContext& context);

// Visits the plan that the emit stage would make for each function as it is
// now. Plans are column-major, as is the function during the visit. Unreachable
// blocks are removed; nothing else changes.
Outcome ForEachPlan(llvm::Module& module, const StageContext& context,
                    llvm::function_ref<void(const Plan&)> visit);

}  // namespace matlower

#endif  // MATLOWER_CC_PIPELINE_PIPELINE_H_
