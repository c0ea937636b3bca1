// Runs LLVM's own passes.

#ifndef MATLOWER_CC_JIT_OPTIMIZE_H_
#define MATLOWER_CC_JIT_OPTIMIZE_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"

namespace llvm {
class Function;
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

// Whether a loop reads and writes single elements of one array, as a recurrence
// does. Ask before lowering, which makes such loops of its own.
bool HasElementLoops(llvm::Function& function);

// With `has_element_loops`, the short list also keeps those elements in
// registers.
absl::Status Optimize(llvm::Module& module, llvm::TargetMachine& machine,
                      Optimization optimization, bool has_element_loops);

// `pipeline` is text that `opt -passes` takes. Other text is an
// InvalidArgument.
absl::Status RunPipeline(llvm::Module& module, llvm::TargetMachine& machine,
                         std::string_view pipeline);

}  // namespace matlower

#endif  // MATLOWER_CC_JIT_OPTIMIZE_H_
