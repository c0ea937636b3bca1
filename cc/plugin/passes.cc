#include "cc/plugin/passes.h"

#include <string>

#include "cc/plugin/flags.h"
#include "cc/raise/sized_helpers.h"
#include "cc/report/report.h"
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

Outcome PrintAllShapes(const llvm::Module& module, bool row_major) {
  for (const llvm::Function& function : module) {
    const ShapeMap shapes = InferShapes(function, row_major);
    if (!shapes.facts().empty()) PrintShapes(function, shapes, llvm::errs());
  }
  return {};
}

Outcome PrintAllPlans(llvm::Module& module, const StageContext& context) {
  return ForEachPlan(module, context, [&](const Plan& plan) {
    PrintPlan(plan, llvm::errs(), context.options.row_major);
  });
}

llvm::PreservedAnalyses Conclude(const Outcome& outcome) {
  Diagnose(outcome);
  return outcome.changed || !outcome.failures.empty()
             ? llvm::PreservedAnalyses::none()
             : llvm::PreservedAnalyses::all();
}

}  // namespace

absl::StatusOr<MatlowerPass> MatlowerPass::Parse(
    llvm::StringRef text, const llvm::TargetMachine* machine) {
  MatlowerPass pass;
  pass.machine_ = machine;
  pass.text_ = text.str();
  auto [name, parameters] = text.split('<');
  parameters.consume_back(">");
  if (name == "print") {
    std::tie(name, parameters) = parameters.split(';');
    if (name != "matlower-shapes" && name != "matlower-plan") {
      return absl::NotFoundError("");
    }
    pass.kind_ =
        name == "matlower-plan" ? Kind::kPrintPlans : Kind::kPrintShapes;
  } else if (name == "matlower-leftovers") {
    pass.kind_ = Kind::kLeftovers;
  } else if (name == "matlower-inline-helpers") {
    pass.kind_ = Kind::kInlineHelpers;
  } else if (name == "matlower-early-raise") {
    pass.kind_ = Kind::kEarlyRaise;
  } else if (name.consume_front("matlower-")) {
    const absl::StatusOr<const Stage*> stage = FindStage(name);
    if (!stage.ok()) return stage.status();
    pass.stages_ = {*stage};
  } else if (name != "matlower") {
    return absl::NotFoundError("");
  }

  pass.options_ = OptionsFromCommandLine();
  for (llvm::StringRef parameter : llvm::split(parameters, ';')) {
    if (parameter.empty()) continue;
    if (SetOption(pass.options_, parameter).ok()) continue;
    const bool value = !parameter.consume_front("no-");
    absl::Status status = SetOption(pass.options_, parameter, value);
    if (!status.ok()) return status;
  }
  if (pass.stages_.empty()) pass.stages_ = DefaultStages(pass.options_);
  if (pass.kind_ == Kind::kEarlyRaise) {
    std::erase_if(pass.stages_,
                  [](const Stage* stage) { return stage->name != "raise"; });
  }
  return pass;
}

Outcome MatlowerPass::RunOnModule(llvm::Module& module,
                                  const StageContext& context) const {
  switch (kind_) {
    case Kind::kLeftovers:
      return LowerLeftovers(module, context);
    case Kind::kPrintShapes:
      return PrintAllShapes(module, context.options.row_major);
    case Kind::kPrintPlans:
      return PrintAllPlans(module, context);
    case Kind::kInlineHelpers:
      return {.changed = !options_.no_raise && !options_.minimal &&
                         raising::InlineSizedHelpers(module)};
    case Kind::kStages:
    case Kind::kEarlyRaise:
      break;
  }
  return RunStages(module, stages_, context);
}

llvm::PreservedAnalyses MatlowerPass::run(
    llvm::Function& function, llvm::FunctionAnalysisManager& analyses) {
  const auto tti = [&](llvm::Function& of) -> const llvm::TargetTransformInfo& {
    return analyses.getResult<llvm::TargetIRAnalysis>(of);
  };
  return Conclude(RunStages(function, stages_,
                            {.options = options_,
                             .tti = tti,
                             .machine = machine_,
                             .is_while_inlining = kind_ == Kind::kEarlyRaise}));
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
  return Conclude(
      RunOnModule(module, {.options = options_,
                           .tti = tti,
                           .machine = machine_,
                           .is_while_inlining = kind_ == Kind::kEarlyRaise}));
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
  Diagnose(LowerLeftovers(
      module, {options, tti, /*is_before_codegen=*/true, &machine}));
}

}  // namespace matlower
