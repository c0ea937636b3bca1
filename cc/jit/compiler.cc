#include "cc/jit/compiler.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "cc/jit/codegen.h"
#include "cc/jit/cpu.h"
#include "cc/jit/cpu_checks.h"
#include "cc/jit/tile_state.h"
#include "cc/pipeline/pipeline.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/raw_ostream.h"

namespace matlower {
namespace {

using Machine = std::unique_ptr<llvm::TargetMachine>;

absl::StatusOr<Machine> MachineFor(llvm::Module& module,
                                   const Settings& settings) {
  auto level = llvm::CodeGenOptLevel::Default;
  if (settings.optimization == Optimization::kO0) {
    level = llvm::CodeGenOptLevel::None;
  } else if (settings.optimization == Optimization::kO1) {
    level = llvm::CodeGenOptLevel::Less;
  } else if (settings.optimization == Optimization::kO3) {
    level = llvm::CodeGenOptLevel::Aggressive;
  }
  return Retarget(module, settings.cpu.value_or(DefaultCpu(module)), level);
}

absl::Status LowerFor(llvm::Module& module, const llvm::TargetMachine& machine,
                      Options options) {
  // Passes follow, and no hook looks at the tiles again after them.
  options.amx_registers = true;
  MachineTti tti(&machine);
  absl::Status status = Lower(module, {options, tti}).status();
  if (!status.ok()) return status;
  // LLVM's passes assume valid IR, and would turn a fault into wrong code.
  std::string report;
  llvm::raw_string_ostream stream(report);
  if (!llvm::verifyModule(module, &stream)) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat("lowering gave invalid IR: ", report));
}

absl::StatusOr<std::string> Generate(llvm::Module& module,
                                     llvm::TargetMachine& machine,
                                     const Settings& settings,
                                     llvm::CodeGenFileType kind) {
  absl::Status status = LowerFor(module, machine, settings.options);
  if (status.ok()) status = Optimize(module, machine, settings.optimization);
  if (!status.ok()) return status;
  return GenerateCode(module, machine, kind);
}

absl::StatusOr<std::string> Compile(llvm::Module& module,
                                    const Settings& settings,
                                    llvm::CodeGenFileType kind) {
  const absl::StatusOr<Machine> machine = MachineFor(module, settings);
  if (!machine.ok()) return machine.status();
  return Generate(module, **machine, settings, kind);
}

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

absl::Status CheckLoadable(const llvm::Module& module) {
  for (const llvm::GlobalVariable& variable : module.globals()) {
    if (variable.isThreadLocal() && !variable.use_empty()) {
      return absl::UnimplementedError(
          absl::StrCat("@", variable.getName().str(),
                       " is thread-local, which code loaded in this process "
                       "cannot use; write an object file instead"));
    }
  }
  return absl::OkStatus();
}

// Lets callers provide the stack that the frames need. Where that is not known
// ahead, probes make an overflow hit the guard page, and not what lies beyond.
void ExposeStackUse(llvm::Module& module, llvm::TargetMachine& machine) {
  machine.Options.EmitStackSizeSection = true;
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) {
      function.addFnAttr("probe-stack", "inline-asm");
    }
  }
}

}  // namespace

absl::Status WithStageContext(
    llvm::Module& module, const Settings& settings,
    absl::FunctionRef<absl::Status(const StageContext&)> use) {
  const absl::StatusOr<Machine> machine = MachineFor(module, settings);
  if (!machine.ok()) return machine.status();
  MachineTti tti(machine->get());
  return use({settings.options, tti});
}

absl::StatusOr<std::string> CompileToObject(llvm::Module& module,
                                            const Settings& settings) {
  return Compile(module, settings, llvm::CodeGenFileType::ObjectFile);
}

absl::StatusOr<std::string> CompileToAssembly(llvm::Module& module,
                                              const Settings& settings) {
  return Compile(module, settings, llvm::CodeGenFileType::AssemblyFile);
}

absl::StatusOr<std::shared_ptr<Executable>> CompileAndLoad(
    llvm::Module& module, const Settings& settings) {
  GatherCalls(module, "llvm.global_ctors", kInitializerName, false);
  GatherCalls(module, "llvm.global_dtors", kFinalizerName, true);
  const absl::StatusOr<Machine> machine = MachineFor(module, settings);
  if (!machine.ok()) return machine.status();
  absl::Status status = CheckHostRuns(**machine);
  if (status.ok() && settings.options.amx_emulate) {
    status = LowerFor(module, **machine, settings.options);
  }
  LendTileState(module);
  if (status.ok()) status = CheckLoadable(module);
  if (!status.ok()) return status;

  ExposeStackUse(module, **machine);
  // The planner's tile kernels ask for permission themselves; the user's don't.
  const bool had_tiles = UsesTiles(module);
  const absl::StatusOr<std::string> object =
      Generate(module, **machine, settings, llvm::CodeGenFileType::ObjectFile);
  if (!object.ok()) return object.status();
  if (had_tiles && !settings.options.amx_emulate) {
    if (status = RequestTilePermission(); !status.ok()) return status;
  }
  return Executable::Load(*object);
}

}  // namespace matlower
