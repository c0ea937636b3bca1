#include "cc/jit/codegen.h"

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cc/jit/cpu_checks.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Support/raw_ostream.h"

namespace matlower {

absl::StatusOr<std::string> GenerateCode(llvm::Module& module,
                                         llvm::TargetMachine& machine,
                                         llvm::CodeGenFileType kind) {
  if (absl::Status status = CheckIntrinsics(module, machine); !status.ok()) {
    return status;
  }
  llvm::SmallString<0> code;
  {
    llvm::raw_svector_ostream stream(code);
    llvm::legacy::PassManager passes;
    passes.add(
        new llvm::TargetLibraryInfoWrapperPass(module.getTargetTriple()));
    if (machine.addPassesToEmitFile(passes, stream, nullptr, kind)) {
      return absl::InternalError("the back end cannot write this kind of file");
    }
    passes.run(module);
  }
  return std::string(code);
}

}  // namespace matlower
