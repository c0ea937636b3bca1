// Runs LLVM's back end.

#ifndef MATLOWER_CC_JIT_CODEGEN_H_
#define MATLOWER_CC_JIT_CODEGEN_H_

#include <string>

#include "absl/status/statusor.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/CodeGen.h"
#include "llvm/Target/TargetMachine.h"

namespace matlower {

// Returns the object file or assembly text of a lowered module, after checking
// that its CPU has the intrinsics it calls.
absl::StatusOr<std::string> GenerateCode(llvm::Module& module,
                                         llvm::TargetMachine& machine,
                                         llvm::CodeGenFileType kind);

}  // namespace matlower

#endif  // MATLOWER_CC_JIT_CODEGEN_H_
