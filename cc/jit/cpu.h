// The CPU that a module is compiled for.

#ifndef MATLOWER_CC_JIT_CPU_H_
#define MATLOWER_CC_JIT_CPU_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/CodeGen.h"
#include "llvm/Target/TargetMachine.h"

namespace matlower {

// The host's CPU under LLVM's name for it, such as "znver4".
std::string HostCpuName();

// Points `module` at `cpu` and returns the machine that compiles for it.
//
// `cpu` is an x86-64 or AArch64 CPU's name or "native", then any features to
// add or remove: "x86-64-v3,+avxvnni". It replaces the CPU that each function
// names, and the module's triple if that is of the other architecture.
//
// An empty `cpu` changes no function: the machine is the generic one for the
// module's triple, as in `opt`. A module with no triple gets "native".
absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> Retarget(
    llvm::Module& module, std::string_view cpu,
    llvm::CodeGenOptLevel level = llvm::CodeGenOptLevel::Default);

// "native" if `module` is for the host's architecture and system, else "".
std::string DefaultCpu(const llvm::Module& module);

}  // namespace matlower

#endif  // MATLOWER_CC_JIT_CPU_H_
