// Takes a module to lowered IR, an object file, assembly or running code.

#ifndef MATLOWER_CC_JIT_COMPILER_H_
#define MATLOWER_CC_JIT_COMPILER_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cc/jit/executable.h"
#include "cc/jit/optimize.h"
#include "cc/pipeline/options.h"
#include "cc/pipeline/stages.h"

namespace llvm {
class Module;
}  // namespace llvm

namespace matlower {

struct Settings {
  // The CPU is named as `Retarget` takes it. If it is absent, a module for the
  // host gets the host's.
  std::optional<std::string> cpu;
  Options options;
  Optimization optimization = Optimization::kQuick;
};

// All of these change `module`, and may meet LLVM's fatal errors: call them on
// the copy that a `Snapshot` opens.

// Points `module` at the CPU, and gives `use` what the stages need.
absl::Status WithStageContext(
    llvm::Module& module, const Settings& settings,
    absl::FunctionRef<absl::Status(const StageContext&)> use);

// Runs LLVM's passes, named as for `opt -passes`. They see column-major IR.
absl::Status RunLlvmPasses(llvm::Module& module, const Settings& settings,
                           std::string_view pipeline);

// Gives the module to the back end as it is, with no stage and no pass.
absl::StatusOr<std::string> GenerateAssembly(llvm::Module& module,
                                             const Settings& settings);

// These lower, optimise, and generate position-independent code.
absl::StatusOr<std::string> CompileToObject(llvm::Module& module,
                                            const Settings& settings);
absl::StatusOr<std::string> CompileToAssembly(llvm::Module& module,
                                              const Settings& settings);

// Also refuses code that this machine cannot run, and runs static constructors.
absl::StatusOr<std::shared_ptr<Executable>> CompileAndLoad(
    llvm::Module& module, const Settings& settings);

}  // namespace matlower

#endif  // MATLOWER_CC_JIT_COMPILER_H_
