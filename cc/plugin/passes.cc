#include "cc/plugin/passes.h"

#include <string>

#include "cc/plan/report.h"
#include "cc/plugin/flags.h"
#include "cc/shape/shape_map.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Target/TargetMachine.h"

namespace matlower {
namespace {

// clang carries on after an error, and the passes that follow would crash on
// what could not be lowered.
void ReplaceBodyWithUnreachable(llvm::Function& function) {
  for (llvm::BasicBlock& block : function) block.dropAllReferences();
  function.erase(function.begin(), function.end());
  llvm::LLVMContext& context = function.getContext();
  new llvm::UnreachableInst(context,
                            llvm::BasicBlock::Create(context, "", &function));
}

void Diagnose(const Outcome& outcome) {
  for (const Failure& failure : outcome.failures) {
    llvm::Function& function = *failure.function;
    const llvm::DiagnosticLocation location =
        failure.location ? llvm::DiagnosticLocation(failure.location)
                         : llvm::DiagnosticLocation(function.getSubprogram());
    const std::string message =
        "matlower: " + std::string(failure.status.message());
    function.getContext().diagnose(
        llvm::DiagnosticInfoUnsupported(function, message, location));
    ReplaceBodyWithUnreachable(function);
  }
}

Outcome PrintAllShapes(llvm::Module& module, const StageContext& /*context*/) {
  for (const llvm::Function& function : module) {
    const ShapeMap shapes = InferShapes(function);
    if (!shapes.facts().empty()) PrintShapes(function, shapes, llvm::errs());
  }
  return {};
}

Outcome PrintAllPlans(llvm::Module& module, const StageContext& context) {
  return ForEachPlan(module, context,
                     [](const Plan& plan) { PrintPlan(plan, llvm::errs()); });
}

absl::StatusOr<MatlowerPass::Work> WorkFor(llvm::StringRef name) {
  if (name == "matlower") return MatlowerPass::Work(Lower);
  if (name == "matlower-leftovers") return MatlowerPass::Work(LowerLeftovers);
  if (!name.consume_front("matlower-")) return absl::NotFoundError("");
  const absl::StatusOr<const Stage*> stage = FindStage(name);
  if (!stage.ok()) return stage.status();
  return MatlowerPass::Work(
      [stage = *stage](llvm::Module& module, const StageContext& context) {
        return RunStages(module, stage, context);
      });
}

}  // namespace

absl::StatusOr<MatlowerPass> MatlowerPass::Parse(llvm::StringRef text) {
  auto [name, parameters] = text.split('<');
  parameters.consume_back(">");
  absl::StatusOr<Work> work = WorkFor(name);
  if (name == "print") {
    std::tie(name, parameters) = parameters.split(';');
    if (name == "matlower-shapes") work = Work(PrintAllShapes);
    if (name == "matlower-plan") work = Work(PrintAllPlans);
  }
  if (!work.ok()) return work.status();

  Options options = OptionsFromCommandLine();
  for (llvm::StringRef parameter : llvm::split(parameters, ';')) {
    if (parameter.empty()) continue;
    const bool value = !parameter.consume_front("no-");
    absl::Status status = SetOption(options, parameter, value);
    if (!status.ok()) return status;
  }
  return MatlowerPass(text.str(), options, *std::move(work));
}

llvm::PreservedAnalyses MatlowerPass::run(
    llvm::Module& module, llvm::ModuleAnalysisManager& analyses) {
  llvm::FunctionAnalysisManager& function_analyses =
      analyses.getResult<llvm::FunctionAnalysisManagerModuleProxy>(module)
          .getManager();
  const auto tti =
      [&](llvm::Function& function) -> const llvm::TargetTransformInfo& {
    // A stage may have made this function where an erased one used to be.
    function_analyses.clear(function, function.getName());
    return function_analyses.getResult<llvm::TargetIRAnalysis>(function);
  };
  const Outcome outcome = work_(module, {options_, tti});
  Diagnose(outcome);
  return outcome.changed || !outcome.failures.empty()
             ? llvm::PreservedAnalyses::none()
             : llvm::PreservedAnalyses::all();
}

void MatlowerPass::printPipeline(
    llvm::raw_ostream& out,
    llvm::function_ref<llvm::StringRef(llvm::StringRef)> /*unused*/) {
  out << text_;
}

void LowerForCodegen(llvm::Module& module, const llvm::TargetMachine& machine) {
  MachineTti tti(&machine);
  Options options = OptionsFromCommandLine();
  options.amx_registers |= machine.getOptLevel() == llvm::CodeGenOptLevel::None;
  Diagnose(LowerLeftovers(module, {options, tti, /*is_before_codegen=*/true}));
}

}  // namespace matlower
