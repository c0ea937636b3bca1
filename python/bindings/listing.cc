#include "python/bindings/listing.h"

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "cc/ir/front.h"
#include "cc/ir/linalg_ops.h"
#include "cc/ir/matrix_ops.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/IR/AssemblyAnnotationWriter.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Support/FormattedStream.h"
#include "llvm/Support/Path.h"

namespace matlower::python {
namespace {

namespace json = llvm::json;

using Operations = llvm::DenseMap<const llvm::Instruction*, unsigned>;
using SourceNames = llvm::DenseMap<const llvm::Function*, std::string>;

// Some are known only from the debug information.
SourceNames SourceNamesOf(const llvm::Module& module) {
  SourceNames names;
  for (const llvm::Function& function : module)
    names[&function] = SourceName(function);
  return names;
}

// The locations that a module came with, each listed once.
class Origins {
 public:
  void Add(const llvm::Instruction& inst) {
    operations_.push_back(IndexOf(inst.getDebugLoc().get()));
  }

  json::Object ToJson() && {
    return json::Object{{"files", std::move(files_)},
                        {"locations", std::move(locations_)},
                        {"operations", std::move(operations_)}};
  }

 private:
  json::Value IndexOf(const llvm::DILocation* location) {
    if (location == nullptr || location->getFile() == nullptr) return nullptr;
    if (!indices_.contains(location)) {
      json::Value caller = IndexOf(location->getInlinedAt());
      indices_[location] = locations_.size();
      locations_.push_back(json::Array{
          IndexOf(*location->getFile()), location->getLine(),
          location->getScope()->getSubprogram()->getLine(), std::move(caller)});
    }
    return indices_[location];
  }

  size_t IndexOf(const llvm::DIFile& file) {
    const auto [entry, is_new] = indices_.try_emplace(&file, files_.size());
    if (!is_new) return entry->second;
    llvm::SmallString<128> path;
    if (!llvm::sys::path::is_absolute(file.getFilename()))
      path = file.getDirectory();
    llvm::sys::path::append(path, file.getFilename());
    const auto sum = file.getChecksum();
    const bool has_md5 = sum && sum->Kind == llvm::DIFile::CSK_MD5;
    files_.push_back(json::Object{{"path", json::fixUTF8(path)},
                                  {"md5", has_md5 ? sum->Value.str() : ""}});
    return entry->second;
  }

  llvm::DenseMap<const llvm::MDNode*, size_t> indices_;
  json::Array files_;
  json::Array locations_;
  json::Array operations_;
};

void NameValues(llvm::Function& function) {
  unsigned slot = 0;
  llvm::StringMap<int> versions;
  const auto name = [&](llvm::Value& value, const char* prefix) {
    if (value.getType()->isVoidTy()) return;
    if (!value.hasName()) value.setName(prefix + llvm::Twine(slot++));
    std::string variable = VariableName(value);
    if (variable.empty()) return;
    if (const int version = versions[variable]++; version > 0)
      variable += "." + std::to_string(version);
    value.setName(variable);
  };
  for (llvm::Argument& parameter : function.args()) name(parameter, "v");
  for (llvm::BasicBlock& block : function) {
    name(block, "bb");
    for (llvm::Instruction& inst : block) name(inst, "v");
  }
}

// The variables of a function's pointers. Their types give the names of
// members.
using Pointers =
    std::vector<std::pair<llvm::Value*, const llvm::DILocalVariable*>>;

Pointers PointersOf(llvm::Function& function) {
  Pointers pointers;
  const auto add = [&](llvm::Value& value) {
    if (!value.getType()->isPointerTy()) return;
    if (const auto* variable = VariableOf(value))
      pointers.emplace_back(&value, variable);
  };
  llvm::for_each(function.args(), add);
  llvm::for_each(llvm::instructions(function), add);
  return pointers;
}

// Gives them to the function's new scope.
void Declare(const Pointers& pointers, llvm::Function& function,
             llvm::DIBuilder& builder) {
  llvm::DISubprogram* scope = function.getSubprogram();
  for (const auto& [value, old] : pointers) {
    auto* inst = llvm::dyn_cast<llvm::Instruction>(value);
    const auto at = inst != nullptr ? inst->getInsertionPointAfterDef()
                                    : function.getEntryBlock().begin();
    if (!at) continue;
    builder.insertDbgValueIntrinsic(
        value,
        builder.createAutoVariable(scope, old->getName(), scope->getFile(), 0,
                                   old->getType(), false, old->getFlags()),
        builder.createExpression(),
        llvm::DILocation::get(function.getContext(), 0, 0, scope), *at);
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

json::Object List(const llvm::Function& function, llvm::StringRef source_name,
                  const Operations& operations) {
  int64_t matrix_operations = 0;
  int64_t multiplies = 0;
  int64_t loads = 0;
  int64_t stores = 0;
  int64_t stack_bytes = 0;
  bool relevant = false;
  for (const llvm::Instruction& inst : llvm::instructions(function)) {
    if (IsMatrixOperation(inst) || llvm::isa<LinalgCall>(inst))
      ++matrix_operations;
    if (const auto* product = llvm::dyn_cast<MatrixMultiply>(&inst))
      multiplies += product->shape().size() * product->depth();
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
                      {"source_name", json::fixUTF8(source_name)},
                      {"lines", Lines(function, operations)},
                      {"instructions", function.getInstructionCount()},
                      {"matrix_operations", matrix_operations},
                      {"multiplies", multiplies},
                      {"loads", loads},
                      {"stores", stores},
                      {"stack_bytes", stack_bytes},
                      {"relevant", relevant || matrix_operations > 0}};
}

}  // namespace

json::Object NumberOperations(llvm::Module& module, unsigned first) {
  Origins origins;
  const SourceNames names = SourceNamesOf(module);
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    NameValues(function);
    for (const llvm::Instruction& inst : llvm::instructions(function))
      origins.Add(inst);
  }
  llvm::DIBuilder builder(module);
  llvm::DIFile* file = builder.createFile("operations", "");
  builder.createCompileUnit(llvm::dwarf::DW_LANG_C, file, "matlower",
                            /*isOptimized=*/true, "", 0, "",
                            llvm::DICompileUnit::LineTablesOnly);
  llvm::DISubroutineType* type =
      builder.createSubroutineType(builder.getOrCreateTypeArray({}));
  unsigned number = first;
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    const Pointers pointers = PointersOf(function);
    llvm::stripDebugInfo(function);
    llvm::DISubprogram* scope = builder.createFunction(
        file, names.lookup(&function), "", file, 0, type, 0,
        llvm::DINode::FlagZero, llvm::DISubprogram::SPFlagDefinition);
    function.setSubprogram(scope);
    for (llvm::Instruction& inst : llvm::instructions(function)) {
      inst.setDebugLoc(
          llvm::DILocation::get(module.getContext(), number++, 1, scope));
    }
    Declare(pointers, function, builder);
  }
  builder.finalize();
  module.setModuleFlag(llvm::Module::Warning, "Debug Info Version",
                       uint32_t{llvm::DEBUG_METADATA_VERSION});
  return std::move(origins).ToJson();
}

json::Array ListFunctions(llvm::Module& module) {
  Operations operations;
  for (const llvm::Function& function : module) {
    for (const llvm::Instruction& inst : llvm::instructions(function)) {
      if (inst.getDebugLoc()) operations[&inst] = inst.getDebugLoc().getLine();
    }
  }
  const SourceNames names = SourceNamesOf(module);
  llvm::StripDebugInfo(module);
  json::Array functions;
  for (const llvm::Function& function : module) {
    if (!function.isDeclaration()) {
      functions.push_back(List(function, names.lookup(&function), operations));
    }
  }
  return functions;
}

}  // namespace matlower::python
