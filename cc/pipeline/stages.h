// The one list of stages, for the plugin, Python and the command line.

#ifndef MATLOWER_CC_PIPELINE_STAGES_H_
#define MATLOWER_CC_PIPELINE_STAGES_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "cc/pipeline/options.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace llvm {
class Function;
class Module;
class TargetMachine;
class TargetTransformInfo;
}  // namespace llvm

namespace matlower {

// Each result is valid until the next call.
using TtiLookup =
    llvm::function_ref<const llvm::TargetTransformInfo&(llvm::Function&)>;

struct StageContext {
  Options options;
  TtiLookup tti;
  // Whether LLVM's back end comes next, with no other pass in between.
  bool is_before_codegen = false;
  // Optional. It gives the CPU and features of a function that names none.
  const llvm::TargetMachine* machine = nullptr;
  // Whether LLVM is still inlining, so that all stages will run later.
  bool is_while_inlining = false;
};

struct Stage {
  // The name of its pass, less "matlower-".
  std::string_view name;
  std::string_view summary;
  // Whether lowering with these options includes the stage.
  bool (*is_default)(const Options&);
  // A cheap test. Functions that fail it are not touched.
  bool (*applies_to)(const llvm::Function&);
  // Gets a column-major function with no unreachable block and no scalable
  // matrix. Returns whether it changed anything.
  absl::StatusOr<bool> (*run)(llvm::Function&, const StageContext&);
  // This optional work across functions is done first.
  bool (*run_on_module)(llvm::Module&) = nullptr;
};

// Returns the stages in the order in which they run.
llvm::ArrayRef<Stage> AllStages();

// An unknown name is an InvalidArgument error that lists the known ones.
absl::StatusOr<const Stage*> FindStage(std::string_view name);

// The stages that lower everything.
std::vector<const Stage*> DefaultStages(const Options& options);

// Whether `function` has something that must not reach LLVM's back end.
bool HasLeftovers(const llvm::Function& function);

}  // namespace matlower

#endif  // MATLOWER_CC_PIPELINE_STAGES_H_
