// The plugin's entry point: where its passes go in LLVM's pipelines.

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "cc/plugin/passes.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/WithColor.h"

namespace matlower {
namespace {

using llvm::ModulePassManager;
using llvm::OptimizationLevel;

// The package's file is one assignment, which is C++ as well as Python.
#define __version__ kVersion  // NOLINT
constexpr const char*
#include "python/matlower/_version.py"
    ;

// PassBuilder has no getter for its TargetMachine, and nothing else tells a
// plugin of clang's -march. An explicit instantiation may name a private
// member.
const llvm::TargetMachine* MachineOf(const llvm::PassBuilder& builder);
template <auto kMember>
struct MachineGetter {
  friend const llvm::TargetMachine* MachineOf(
      const llvm::PassBuilder& builder) {
    return builder.*kMember;
  }
};
template struct MachineGetter<&llvm::PassBuilder::TM>;

// Returns false if `text` names no pass of ours that suits `passes`.
template <typename Unit>
bool AddPass(llvm::PassManager<Unit>& passes, llvm::StringRef text,
             const llvm::TargetMachine* machine) {
  absl::StatusOr<MatlowerPass> pass = MatlowerPass::Parse(text, machine);
  if (!pass.ok()) {
    if (!absl::IsNotFound(pass.status())) {
      llvm::WithColor::error()
          << "matlower: " << pass.status().message() << "\n";
    }
    return false;
  }
  if (std::is_same_v<Unit, llvm::Function> && !pass->CanRunOnFunction()) {
    return false;
  }
  passes.addPass(*std::move(pass));
  return true;
}

template <typename Unit>
auto PassParser(const llvm::TargetMachine* machine) {
  return [machine](llvm::StringRef text, llvm::PassManager<Unit>& passes,
                   llvm::ArrayRef<llvm::PassBuilder::PipelineElement> inner) {
    return inner.empty() && AddPass(passes, text, machine);
  };
}

// Loop nests are raised once their sizes are inlined, and before LLVM unrolls
// them. That is at the first peephole point of the inliner's pipeline. The
// point comes many times, so the callbacks that lead up to it keep count.
void RegisterEarlyRaise(llvm::PassBuilder& builder,
                        const llvm::TargetMachine* machine) {
  enum class Place : uint8_t { kElsewhere, kSimplification, kInliner };
  auto place = std::make_shared<Place>(Place::kElsewhere);
  builder.registerPipelineEarlySimplificationEPCallback(
      [place, machine](ModulePassManager& passes, OptimizationLevel level,
                       llvm::ThinOrFullLTOPhase /*phase*/) {
        if (level == OptimizationLevel::O0) return;
        AddPass(passes, "matlower-inline-helpers", machine);
        *place = Place::kSimplification;
      });
  builder.registerCGSCCOptimizerLateEPCallback(
      [place](llvm::CGSCCPassManager& /*passes*/, OptimizationLevel /*level*/) {
        if (*place == Place::kSimplification) *place = Place::kInliner;
      });
  builder.registerPeepholeEPCallback(
      [place, machine](llvm::FunctionPassManager& passes,
                       OptimizationLevel /*level*/) {
        if (*place != Place::kInliner) return;
        *place = Place::kElsewhere;
        AddPass(passes, "matlower-early-raise", machine);
      });
}

void RegisterCallbacks(llvm::PassBuilder& builder) {
  const llvm::TargetMachine* machine = MachineOf(builder);
  builder.registerPipelineParsingCallback(PassParser<llvm::Module>(machine));
  builder.registerPipelineParsingCallback(PassParser<llvm::Function>(machine));

  // Element accesses must become scalar before LLVM's passes build on them. At
  // -O0 no later extension point comes ahead of LLVM's own matrix pass.
  builder.registerPipelineStartEPCallback(
      [machine](ModulePassManager& passes, OptimizationLevel level) {
        AddPass(passes,
                level == OptimizationLevel::O0 ? "matlower<amx-registers>"
                                               : "matlower-canonicalize",
                machine);
      });

  RegisterEarlyRaise(builder, machine);

  // After inlining and simplification, and before the vectorisers. Compiles
  // for both kinds of LTO get here too, so the linker needs no plugin.
  builder.registerOptimizerEarlyEPCallback(
      [machine](ModulePassManager& passes, OptimizationLevel level,
                llvm::ThinOrFullLTOPhase phase) {
        std::string pass =
            level == OptimizationLevel::O0 ? "matlower-leftovers" : "matlower";
        // A linker runs no hook to look at the tiles again before code
        // generation.
        if (phase != llvm::ThinOrFullLTOPhase::None) pass += "<amx-registers>";
        AddPass(passes, pass, machine);
      });

  // This is for a linker that loads the plugin to take bitcode from other front
  // ends.
  builder.registerFullLinkTimeOptimizationEarlyEPCallback(
      [machine](ModulePassManager& passes, OptimizationLevel /*level*/) {
        AddPass(passes, "matlower-leftovers<amx-registers>", machine);
      });
}

bool BeforeCodegen(llvm::Module& module, llvm::TargetMachine& machine,
                   llvm::CodeGenFileType /*type*/,
                   llvm::raw_pwrite_stream& /*out*/) {
  LowerForCodegen(module, machine);
  return false;  // Code generation goes ahead.
}

}  // namespace
}  // namespace matlower

extern "C" __attribute__((visibility("default"))) llvm::PassPluginLibraryInfo
llvmGetPassPluginInfo() {  // NOLINT(readability-identifier-naming)
  return {LLVM_PLUGIN_API_VERSION, "matlower", matlower::kVersion,
          matlower::RegisterCallbacks, matlower::BeforeCodegen};
}
