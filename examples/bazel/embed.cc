// Lowers a module with matlower's C++ libraries, and prints it.

#include "cc/pipeline/pipeline.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SourceMgr.h"

int main() {
  llvm::LLVMContext context;
  llvm::SMDiagnostic error;
  const auto module = llvm::parseAssemblyString(R"(
    define <6 x float> @f(<6 x float> %a) {
      %t = call <6 x float> @llvm.matrix.transpose(<6 x float> %a, i32 2, i32 3)
      ret <6 x float> %t
    })",
                                                error, context);

  // Pass your TargetMachine, if you have one.
  matlower::MachineTti tti(nullptr);
  const absl::Status status =
      matlower::Lower(*module, {matlower::Options(), tti}).status();
  if (!status.ok()) {
    llvm::errs() << status.message() << "\n";
    return 1;
  }
  llvm::outs() << *module;
  return matlower::HasLeftovers(*module->getFunction("f")) ? 1 : 0;
}
