#include "cc/jit/optimize.h"

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "llvm/Analysis/CGSCCPassManager.h"
#include "llvm/Analysis/LoopAnalysisManager.h"
#include "llvm/IR/PassManager.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/Error.h"

namespace matlower {
namespace {

llvm::StringRef PassesOf(Optimization optimization) {
  switch (optimization) {
    case Optimization::kQuick:
      return "always-inline,globaldce,function(sroa,early-cse,simplifycfg,"
             "instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),"
             "loop-vectorize,instsimplify,simplifycfg)";
    case Optimization::kO0:
      return "default<O0>";
    case Optimization::kO1:
      return "default<O1>";
    case Optimization::kO2:
      return "default<O2>";
    case Optimization::kO3:
      return "default<O3>";
  }
  return "";
}

}  // namespace

absl::Status Optimize(llvm::Module& module, llvm::TargetMachine& machine,
                      Optimization optimization) {
  return RunPipeline(module, machine, PassesOf(optimization));
}

absl::Status RunPipeline(llvm::Module& module, llvm::TargetMachine& machine,
                         std::string_view pipeline) {
  // The managers are declared in this order, as their results refer to one
  // another when destroyed.
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graph, modules);

  llvm::ModulePassManager passes;
  if (auto error = builder.parsePassPipeline(passes, pipeline)) {
    return absl::InvalidArgumentError(llvm::toString(std::move(error)));
  }
  passes.run(module, modules);
  return absl::OkStatus();
}

}  // namespace matlower
