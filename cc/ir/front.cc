#include "cc/ir/front.h"

#include <array>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <string>

#include "absl/strings/str_replace.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/Module.h"

namespace matlower {

Front FrontOf(const llvm::Function& function) {
  const llvm::NamedMDNode* producers =
      function.getParent()->getNamedMetadata("llvm.ident");
  if (producers == nullptr || producers->getNumOperands() == 0)
    return Front::kIr;
  // The verifier has checked that each entry is one string.
  const llvm::StringRef producer =
      llvm::cast<llvm::MDString>(producers->getOperand(0)->getOperand(0))
          ->getString();
  if (producer.contains("clang version")) return Front::kClang;
  if (producer.contains("flang")) return Front::kFlang;
  return producer == "matlower.jit" ? Front::kPython : Front::kIr;
}

const char* SwitchFor(const llvm::Function& function, Freedom freedom) {
  // There is a row for each freedom, and a column for each front.
  static constexpr std::array<std::array<const char*, 4>, 5> kSwitches{{
      {"the flag contract or the option allow-contract", "-ffp-contract=fast",
       "-ffp-contract=fast", "math=\"blas\""},
      {"the flag reassoc", "-fassociative-math", "-fassociative-math",
       "math=\"fast\""},
      {"the flags reassoc, contract and afn", "-ffast-math", "-ffast-math",
       "math=\"fast\""},
      {"a CPU such as x86-64-v3", "-march=x86-64-v3 or -march=native",
       "-march=x86-64-v3 or -march=native", "cpu=\"x86-64-v3\""},
      {"noalias", "restrict", "neither POINTER nor TARGET", "read-only"},
  }};
  return kSwitches[static_cast<size_t>(freedom)]
                  [static_cast<size_t>(FrontOf(function))];
}

std::string SourceName(const llvm::Function& function) {
  std::string symbol = function.getName().str();
  const llvm::DISubprogram* described = function.getSubprogram();
  if (FrontOf(function) == Front::kFlang && described != nullptr)
    return described->getName().str();
  llvm::ItaniumPartialDemangler demangler;
  // LLVM cannot demangle clang's matrix types, unless they pass for a class.
  const std::string readable =
      absl::StrReplaceAll(symbol, {{"u11matrix_type", "11matrix_type"}});
  if (!symbol.starts_with("_Z") || demangler.partialDemangle(readable.c_str()))
    return symbol;
  const std::unique_ptr<char, decltype(&std::free)> name(
      demangler.getFunctionName(nullptr, nullptr), &std::free);
  return name != nullptr ? name.get() : symbol;
}

std::string VariableName(const llvm::Value& value) {
  if (!llvm::isa<llvm::Instruction, llvm::Argument>(value)) return "";
  llvm::SmallVector<llvm::DbgVariableRecord*> records;
  llvm::findDbgUsers(const_cast<llvm::Value*>(&value), records);
  // The function's own variables come before those of what is inlined into it,
  // and then the earliest does.
  const llvm::DbgVariableRecord* best = nullptr;
  const auto rank = [](const llvm::DbgVariableRecord* record) {
    return std::pair(record->getDebugLoc().getInlinedAt() != nullptr,
                     record->getVariable()->getLine());
  };
  for (const llvm::DbgVariableRecord* record : records) {
    const bool is_whole = record->getExpression()->getNumElements() == 0;
    if (is_whole && !record->getVariable()->isArtificial() &&
        (best == nullptr || rank(record) < rank(best))) {
      best = record;
    }
  }
  return best != nullptr ? best->getVariable()->getName().str() : "";
}

}  // namespace matlower
