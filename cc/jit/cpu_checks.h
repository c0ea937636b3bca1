// Refuses code that a CPU cannot run, before the back end meets it.

#ifndef MATLOWER_CC_JIT_CPU_CHECKS_H_
#define MATLOWER_CC_JIT_CPU_CHECKS_H_

#include "absl/status/status.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace matlower {

// Returns FailedPrecondition, naming both, if a function calls a target
// intrinsic that its CPU lacks. LLVM has no table of these, so this knows the
// vector and tile families; the back end's own error reports the others.
absl::Status CheckIntrinsics(const llvm::Module& module,
                             const llvm::TargetMachine& machine);

// Returns FailedPrecondition if `machine` may use an instruction that the host
// lacks.
absl::Status CheckHostRuns(const llvm::TargetMachine& machine);

// Whether `module` calls an AMX intrinsic.
bool UsesTiles(const llvm::Module& module);

// Asks Linux to let this process use the tile registers.
absl::Status RequestTilePermission();

}  // namespace matlower

#endif  // MATLOWER_CC_JIT_CPU_CHECKS_H_
