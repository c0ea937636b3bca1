#include "cc/raise/trial.h"

#include <cstdint>
#include <vector>

#include "cc/canonicalize/forward.h"
#include "cc/cost/loop_nest.h"
#include "cc/ir/alias_analysis.h"
#include "cc/ir/small_frame.h"
#include "cc/planner/planner.h"
#include "cc/raise/statements.h"
#include "cc/shape/shape_map.h"
#include "cc/transpose/narrow_operands.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Module.h"

namespace matlower::raising {
namespace {

// It takes each array, and then a place for each value that the nest gives.
llvm::Function& AddFunction(llvm::Module& module, size_t pointers) {
  llvm::LLVMContext& context = module.getContext();
  const std::vector<llvm::Type*> parameters(
      pointers, llvm::PointerType::getUnqual(context));
  llvm::Function* function = llvm::Function::Create(
      llvm::FunctionType::get(llvm::Type::getVoidTy(context), parameters,
                              /*isVarArg=*/false),
      llvm::GlobalValue::InternalLinkage, "", module);
  function->addFnAttr(kSmallFrame);
  for (llvm::Argument& argument : function->args())
    argument.addAttr(llvm::Attribute::NoAlias);
  llvm::BasicBlock::Create(context, "", function);
  return *function;
}

// The arrays are apart, and only the constants among the scalars are known.
Inputs StandIns(llvm::IRBuilderBase& builder, const Nest& nest,
                const Dependences& dependences) {
  llvm::Function& function = *builder.GetInsertBlock()->getParent();
  Inputs inputs;
  for (const auto [array, offset] : dependences.places) {
    inputs.pointers.push_back(
        builder.CreatePtrAdd(function.getArg(array), builder.getInt64(offset)));
  }
  inputs.tags.resize(nest.accesses.size());
  for (const Term& term : nest.terms) {
    inputs.scalars.push_back(
        llvm::isa<llvm::ConstantInt, llvm::ConstantFP>(term.value)
            ? term.value
            : builder.CreateFreeze(llvm::PoisonValue::get(term.type)));
  }
  return inputs;
}

}  // namespace

absl::StatusOr<Trial> TryBand(const Nest& nest, const Dependences& dependences,
                              int64_t trips, const Target& target) {
  const llvm::Module& source = *nest.space.root->getHeader()->getModule();
  llvm::Module module("", source.getContext());
  module.setDataLayout(source.getDataLayout());
  module.setTargetTriple(source.getTargetTriple());
  const size_t arrays = dependences.arrays.size();
  llvm::Function& function =
      AddFunction(module, arrays + nest.results.size() + nest.handed_on.size());
  llvm::IRBuilder<> builder(&function.getEntryBlock());
  const absl::StatusOr<std::vector<llvm::Value*>> values =
      EmitStatements(builder, nest, StandIns(builder, nest, dependences),
                     {builder.getInt64(0), trips});
  if (!values.ok()) return values.status();
  Trial trial;
  for (const auto [index, value] : llvm::enumerate(*values)) {
    builder.CreateStore(value, function.getArg(arrays + index));
    trial.frame_bytes += LaneCount(value->getType()) *
                         value->getType()->getScalarSizeInBits() / 8;
  }
  builder.CreateRetVoid();

  ForwardStoredMatrices(function);
  NarrowOperands(function);
  LocalAliasAnalysis aliases(function);
  const absl::StatusOr<Plan> plan = MakePlan(
      function, InferShapes(function), target, {.aliases = &aliases.results()});
  if (!plan.ok()) return plan.status();
  for (const Slot& slot : plan->slots) trial.frame_bytes += slot.bytes;
  trial.cycles = PlanCycles(*plan);
  return trial;
}

}  // namespace matlower::raising
