// Runs LLVM's own passes.

#ifndef MATLOWER_CC_JIT_OPTIMIZE_H_
#define MATLOWER_CC_JIT_OPTIMIZE_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace matlower {

enum class Optimization : uint8_t {
  // A short list of passes. The kernels arrive blocked and vectorised, so it
  // tidies up around them and vectorises the user's own loops.
  kQuick,
  // LLVM's default pipelines.
  kO0,
  kO1,
  kO2,
  kO3,
};

absl::Status Optimize(llvm::Module& module, llvm::TargetMachine& machine,
                      Optimization optimization);

// `pipeline` is text that `opt -passes` takes. Other text is an
// InvalidArgument.
absl::Status RunPipeline(llvm::Module& module, llvm::TargetMachine& machine,
                         std::string_view pipeline);

}  // namespace matlower

#endif  // MATLOWER_CC_JIT_OPTIMIZE_H_
