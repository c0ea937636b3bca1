#include "cc/jit/optimize.h"

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SetOperations.h"
#include "llvm/Analysis/CGSCCPassManager.h"
#include "llvm/Analysis/LoopAnalysisManager.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PassManager.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/Error.h"

namespace matlower {
namespace {

// These keep a recurrence's elements in registers. Our own kernels do already.
constexpr std::string_view kElementLoopPasses =
    "loop-mssa(simple-loop-unswitch<nontrivial>),simplifycfg,loop(indvars),gvn,"
    "loop-mssa(licm),loop-vectorize,loop-load-elim";

std::string PassesOf(Optimization optimization, bool has_element_loops) {
  switch (optimization) {
    case Optimization::kQuick:
      return absl::StrCat(
          "always-inline,globaldce,function(sroa,early-cse,simplifycfg,"
          "instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),",
          has_element_loops ? kElementLoopPasses : "loop-vectorize",
          ",instsimplify,simplifycfg)");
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

bool HasElementLoops(llvm::Function& function) {
  if (function.isDeclaration()) return false;
  const llvm::DominatorTree dominators(function);
  const llvm::LoopInfo loops(dominators);
  // Each innermost loop, with each object whose elements it reads or writes.
  llvm::DenseSet<std::pair<const llvm::Loop*, const llvm::Value*>> read,
      written;
  for (const llvm::Instruction& inst : llvm::instructions(function)) {
    const llvm::Value* address = llvm::getLoadStorePointerOperand(&inst);
    const llvm::Loop* loop = loops.getLoopFor(inst.getParent());
    if (address == nullptr || loop == nullptr ||
        llvm::getLoadStoreType(&inst)->isVectorTy())
      continue;
    (llvm::isa<llvm::LoadInst>(inst) ? read : written)
        .insert({loop, llvm::getUnderlyingObject(address)});
  }
  return llvm::set_intersects(read, written);
}

absl::Status Optimize(llvm::Module& module, llvm::TargetMachine& machine,
                      Optimization optimization, bool has_element_loops) {
  return RunPipeline(module, machine,
                     PassesOf(optimization, has_element_loops));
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
