#include "cc/jit/compiler.h"

#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cc/ir/layout.h"
#include "cc/jit/codegen.h"
#include "cc/jit/cpu.h"
#include "cc/jit/cpu_checks.h"
#include "cc/jit/loadable.h"
#include "cc/jit/parse.h"
#include "cc/jit/tile_state.h"
#include "cc/pipeline/pipeline.h"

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
  return VerifyEdited(module);
}

absl::StatusOr<std::string> Generate(llvm::Module& module,
                                     llvm::TargetMachine& machine,
                                     const Settings& settings,
                                     llvm::CodeGenFileType kind) {
  const bool has_element_loops = llvm::any_of(module, HasElementLoops);
  absl::Status status = LowerFor(module, machine, settings.options);
  if (status.ok())
    status =
        Optimize(module, machine, settings.optimization, has_element_loops);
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

}  // namespace

absl::Status WithStageContext(
    llvm::Module& module, const Settings& settings,
    absl::FunctionRef<absl::Status(const StageContext&)> use) {
  const absl::StatusOr<Machine> machine = MachineFor(module, settings);
  if (!machine.ok()) return machine.status();
  MachineTti tti(machine->get());
  return use({settings.options, tti});
}

absl::Status RunLlvmPasses(llvm::Module& module, const Settings& settings,
                           std::string_view pipeline) {
  const absl::StatusOr<Machine> machine = MachineFor(module, settings);
  if (!machine.ok()) return machine.status();
  if (settings.options.row_major) llvm::for_each(module, FlipLayout);
  absl::Status status = RunPipeline(module, **machine, pipeline);
  if (settings.options.row_major) llvm::for_each(module, FlipLayout);
  return status;
}

absl::StatusOr<std::string> GenerateAssembly(llvm::Module& module,
                                             const Settings& settings) {
  const absl::StatusOr<Machine> machine = MachineFor(module, settings);
  if (!machine.ok()) return machine.status();
  return GenerateCode(module, **machine, llvm::CodeGenFileType::AssemblyFile);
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
  RenameLibraryNamesakes(module, /*exported_too=*/false);
  GatherStaticCalls(module);
  const absl::StatusOr<Machine> machine = MachineFor(module, settings);
  if (!machine.ok()) return machine.status();
  absl::Status status = CheckHostRuns(**machine);
  if (status.ok() && settings.options.amx_emulate) {
    status = LowerFor(module, **machine, settings.options);
  }
  LendTileState(module);
  if (status.ok()) status = CheckLoadable(module);
  if (!status.ok()) return status;

  LimitAlignments(module);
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
