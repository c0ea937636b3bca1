#include "cc/jit/loadable.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "cc/jit/executable.h"
#include "cc/jit/host_symbols.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Support/Process.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

namespace matlower {
namespace {

// Replaces the module's list of static constructors or destructors, which only
// the system's loader would run, with a function that calls them.
void GatherCalls(llvm::Module& module, llvm::StringRef list_name,
                 std::string_view function_name, bool backwards) {
  llvm::GlobalVariable* list = module.getNamedGlobal(list_name);
  if (list == nullptr || !list->hasInitializer()) return;
  llvm::SmallVector<std::pair<uint64_t, llvm::Constant*>> calls;
  for (const llvm::Value* item : list->getInitializer()->operand_values()) {
    const auto* entry = llvm::cast<llvm::Constant>(item);
    llvm::Constant* callee = entry->getAggregateElement(1U);
    if (callee->isNullValue()) continue;
    const llvm::Constant* priority = entry->getAggregateElement(0U);
    calls.emplace_back(priority->getUniqueInteger().getZExtValue(), callee);
  }
  llvm::stable_sort(calls, llvm::less_first());
  if (backwards) std::ranges::reverse(calls);

  llvm::IRBuilder<> builder(module.getContext());
  auto* type = llvm::FunctionType::get(builder.getVoidTy(), false);
  auto* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage,
                                          function_name, module);
  builder.SetInsertPoint(
      llvm::BasicBlock::Create(module.getContext(), "", function));
  for (const auto& call : calls) builder.CreateCall(type, call.second);
  builder.CreateRetVoid();
  list->eraseFromParent();
}

// C++ registers the destructors of its static objects under __dso_handle. They
// must run before their code is freed, and not at the process's exit.
void FinalizeStaticObjects(llvm::Module& module) {
  llvm::GlobalVariable* handle = module.getNamedGlobal("__dso_handle");
  if (handle == nullptr || !handle->isDeclaration()) return;
  handle->setInitializer(llvm::Constant::getNullValue(handle->getValueType()));
  handle->setLinkage(llvm::GlobalValue::InternalLinkage);
  llvm::IRBuilder<> builder(module.getContext());
  auto* function = llvm::Function::Create(
      llvm::FunctionType::get(builder.getVoidTy(), false),
      llvm::Function::InternalLinkage, "matlower.destroy", module);
  builder.SetInsertPoint(
      llvm::BasicBlock::Create(module.getContext(), "", function));
  builder.CreateCall(
      module.getOrInsertFunction("__cxa_finalize", builder.getVoidTy(),
                                 handle->getType()),
      handle);
  builder.CreateRetVoid();
  llvm::appendToGlobalDtors(module, function, /*Priority=*/65535);
}

}  // namespace

void GatherStaticCalls(llvm::Module& module) {
  FinalizeStaticObjects(module);
  GatherCalls(module, "llvm.global_ctors", kInitializerName, false);
  GatherCalls(module, "llvm.global_dtors", kFinalizerName, true);
}

void RenameLibraryNamesakes(llvm::Module& module, bool exported_too) {
  for (llvm::Function& function : module) {
    // A function in a comdat is the library's own, from a header.
    if (function.isDeclarationForLinker() || function.hasComdat()) continue;
    if ((exported_too || function.hasLocalLinkage()) &&
        FindHostSymbol(function.getName().str()) != nullptr) {
      function.setName(function.getName() + ".own");
    }
  }
}

void LimitAlignments(llvm::Module& module) {
  const llvm::Align page(llvm::sys::Process::getPageSizeEstimate());
  for (llvm::GlobalVariable& variable : module.globals()) {
    if (!variable.hasInitializer() || variable.getAlign().valueOrOne() > page ||
        module.getDataLayout().getPreferredAlign(&variable) <= page)
      continue;
    variable.replaceInitializer(llvm::ConstantStruct::getAnon(
        {variable.getInitializer()}, /*Packed=*/true));
    variable.setAlignment(page);
  }
}

absl::Status CheckLoadable(const llvm::Module& module) {
  const auto refuse = [](const llvm::GlobalValue& value, const char* what) {
    return absl::UnimplementedError(
        absl::StrCat("@", value.getName().str(), " is ", what,
                     ", which code loaded in this process cannot use; write "
                     "an object file instead"));
  };
  if (!module.ifunc_empty()) return refuse(*module.ifunc_begin(), "an ifunc");
  for (const llvm::GlobalVariable& variable : module.globals()) {
    if (variable.isThreadLocal() && !variable.use_empty()) {
      return refuse(variable, "thread-local");
    }
  }
  return absl::OkStatus();
}

void ExposeStackUse(llvm::Module& module, llvm::TargetMachine& machine) {
  machine.Options.EmitStackSizeSection = true;
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) {
      function.addFnAttr("probe-stack", "inline-asm");
    }
  }
}

}  // namespace matlower
