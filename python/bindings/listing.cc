#include "python/bindings/listing.h"

#include <cstdint>
#include <string>

#include "cc/ir/matrix_ops.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/AssemblyAnnotationWriter.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Support/FormattedStream.h"

namespace matlower::python {
namespace {

namespace json = llvm::json;

using Operations = llvm::DenseMap<const llvm::Instruction*, unsigned>;

void NameUnnamedValues(llvm::Function& function) {
  unsigned slot = 0;
  const auto name = [&](llvm::Value& value, const char* prefix) {
    if (!value.hasName() && !value.getType()->isVoidTy()) {
      value.setName(prefix + llvm::Twine(slot++));
    }
  };
  for (llvm::Argument& parameter : function.args()) name(parameter, "v");
  for (llvm::BasicBlock& block : function) {
    name(block, "bb");
    for (llvm::Instruction& inst : block) name(inst, "v");
  }
}

// Notes the line of text on which each instruction is printed.
class LineRecorder : public llvm::AssemblyAnnotationWriter {
 public:
  explicit LineRecorder(const Operations& operations)
      : operations_(operations) {}

  void emitInstructionAnnot(const llvm::Instruction* inst,
                            llvm::formatted_raw_ostream& stream) override {
    by_line_[stream.getLine()] = operations_.lookup(inst);
  }

  unsigned OperationOn(unsigned line) const { return by_line_.lookup(line); }

 private:
  const Operations& operations_;
  llvm::DenseMap<unsigned, unsigned> by_line_;
};

json::Array Lines(const llvm::Function& function,
                  const Operations& operations) {
  LineRecorder recorder(operations);
  std::string text;
  llvm::raw_string_ostream stream(text);
  function.print(stream, &recorder);
  json::Array lines;
  unsigned number = 0;
  for (const llvm::StringRef line : llvm::split(text, '\n')) {
    const unsigned operation = recorder.OperationOn(number++);
    if (!line.empty() && !line.starts_with("; Function Attrs")) {
      lines.push_back(json::Array{line.str(), operation});
    }
  }
  return lines;
}

// Counts the intrinsics that move matrices, masked vectors and tiles too.
bool Calls(const llvm::Instruction& inst, llvm::StringRef verb) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&inst);
  return call != nullptr && call->getCalledFunction()->getName().contains(verb);
}

json::Object List(const llvm::Function& function,
                  const Operations& operations) {
  int64_t matrix_operations = 0;
  int64_t loads = 0;
  int64_t stores = 0;
  int64_t stack_bytes = 0;
  bool relevant = false;
  for (const llvm::Instruction& inst : llvm::instructions(function)) {
    if (IsMatrixOperation(inst)) ++matrix_operations;
    if (llvm::isa<llvm::LoadInst>(inst) || Calls(inst, "load")) ++loads;
    if (llvm::isa<llvm::StoreInst>(inst) || Calls(inst, "store")) ++stores;
    relevant |= IsWide(inst.getType()) || inst.getType()->isX86_AMXTy();
    if (const auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&inst)) {
      if (auto size = variable->getAllocationSize(function.getDataLayout())) {
        stack_bytes += static_cast<int64_t>(size->getKnownMinValue());
      }
    }
  }
  return json::Object{{"name", function.getName().str()},
                      {"lines", Lines(function, operations)},
                      {"instructions", function.getInstructionCount()},
                      {"matrix_operations", matrix_operations},
                      {"loads", loads},
                      {"stores", stores},
                      {"stack_bytes", stack_bytes},
                      {"relevant", relevant || matrix_operations > 0}};
}

}  // namespace

void NumberOperations(llvm::Module& module) {
  llvm::StripDebugInfo(module);
  llvm::DIBuilder builder(module);
  llvm::DIFile* file = builder.createFile("operations", "");
  builder.createCompileUnit(llvm::dwarf::DW_LANG_C, file, "matlower",
                            /*isOptimized=*/true, "", 0, "",
                            llvm::DICompileUnit::LineTablesOnly);
  llvm::DISubroutineType* type =
      builder.createSubroutineType(builder.getOrCreateTypeArray({}));
  unsigned number = 0;
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    NameUnnamedValues(function);
    llvm::DISubprogram* scope = builder.createFunction(
        file, function.getName(), "", file, 0, type, 0, llvm::DINode::FlagZero,
        llvm::DISubprogram::SPFlagDefinition);
    function.setSubprogram(scope);
    for (llvm::Instruction& inst : llvm::instructions(function)) {
      inst.setDebugLoc(
          llvm::DILocation::get(module.getContext(), ++number, 1, scope));
    }
  }
  builder.finalize();
  module.setModuleFlag(llvm::Module::Warning, "Debug Info Version",
                       uint32_t{llvm::DEBUG_METADATA_VERSION});
}

json::Array ListFunctions(llvm::Module& module) {
  Operations operations;
  for (const llvm::Function& function : module) {
    for (const llvm::Instruction& inst : llvm::instructions(function)) {
      if (inst.getDebugLoc()) operations[&inst] = inst.getDebugLoc().getLine();
    }
  }
  llvm::StripDebugInfo(module);
  json::Array functions;
  for (const llvm::Function& function : module) {
    if (!function.isDeclaration()) {
      functions.push_back(List(function, operations));
    }
  }
  return functions;
}

}  // namespace matlower::python
