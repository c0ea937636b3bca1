#include "cc/jit/codegen.h"

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cc/jit/cpu_checks.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Support/raw_ostream.h"

namespace matlower {
namespace {

// InstCombine narrows a comparison of widened bfloats. With AVX-512, the back
// end fails on such a one if its result is extended to 16 bits.
void CompareBfloatsAsFloats(llvm::Function& function) {
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    if (!llvm::isa<llvm::FCmpInst>(inst)) continue;
    llvm::Type* type = inst.getOperand(0)->getType();
    if (!type->isVectorTy() || !type->getScalarType()->isBFloatTy()) continue;
    llvm::IRBuilder<> builder(&inst);
    for (llvm::Use& operand : inst.operands())
      operand = builder.CreateFPExt(operand,
                                    type->getWithNewType(builder.getFloatTy()));
  }
}

}  // namespace

absl::StatusOr<std::string> GenerateCode(llvm::Module& module,
                                         llvm::TargetMachine& machine,
                                         llvm::CodeGenFileType kind) {
  if (absl::Status status = CheckIntrinsics(module, machine); !status.ok()) {
    return status;
  }
  llvm::for_each(module, CompareBfloatsAsFloats);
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
