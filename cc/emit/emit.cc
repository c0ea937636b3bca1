#include "cc/emit/emit.h"

#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "cc/emit/compute.h"
#include "cc/emit/frame/frame.h"
#include "cc/emit/moves.h"
#include "cc/emit/product/packing.h"
#include "cc/emit/scalar_steps.h"
#include "cc/ir/attributes.h"
#include "cc/ir/erase.h"
#include "cc/memory/store_forwarding.h"
#include "cc/plan/choices.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Attributes.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/Transforms/Utils/Local.h"

namespace matlower {
namespace {

// Returns what replaces the step's source, if anything does.
llvm::Value* EmitStep(Frame& frame, const Step& step) {
  frame.BeginStep(step);
  switch (step.kind) {
    case Step::Kind::kRelease:
      break;
    case Step::Kind::kExtract:
      return EmitExtract(frame, step);
    case Step::Kind::kReduce:
      return EmitReduce(frame, step);
    case Step::Kind::kExport:
      return EmitExport(frame, step);
    case Step::Kind::kCompute:
      EmitCompute(frame, step);
      break;
    case Step::Kind::kShuffle:
      EmitShuffle(frame, step);
      break;
    case Step::Kind::kBitcast:
      EmitBitcast(frame, step);
      break;
    case Step::Kind::kStridedCopy:
      EmitStridedCopy(frame, step);
      break;
    case Step::Kind::kPack:
      EmitPack(frame, step);
      break;
    case Step::Kind::kImport:
      EmitImport(frame, step);
      break;
  }
  return nullptr;
}

// The splats that were read as scalars, and the parts of shuffle networks that
// nothing needed. No optimizer may follow to remove them.
void EraseDeadVectors(llvm::Function& function) {
  llvm::SmallVector<llvm::WeakTrackingVH> dead;
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    if (inst.getType()->isVectorTy() && inst.use_empty())
      dead.emplace_back(&inst);
  }
  llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(dead);
}

void DropFalseAttributes(llvm::Function& function, const Plan& plan) {
  const auto reads_back = [&](const Node& node) {
    return node.kind == Node::Kind::kRead &&
           llvm::isa_and_nonnull<llvm::StoreInst, MatrixStore>(
               plan.MatrixOf(node).value);
  };
  for (const Step& step : plan.steps) {
    if (step.overlap == Overlap::kChecked) AllowAddressTests(function);
    if (llvm::any_of(step.nodes, reads_back)) AllowReadingBack(function);
  }
}

// The products that they name are about to go.
void DropForcedChoices(llvm::Function& function) {
  for (const llvm::Attribute& attribute :
       function.getAttributes().getFnAttrs()) {
    if (ForcesChoice(attribute))
      function.removeFnAttr(attribute.getKindAsString());
  }
}

// LLVM would turn some of the loops into calls of the C library, which reach
// only the ordinary address space.
void KeepLoopsInOtherAddressSpaces(llvm::Function& function, const Plan& plan) {
  if (llvm::none_of(plan.matrices, [](const Matrix& matrix) {
        return matrix.pointer != nullptr &&
               matrix.pointer->getType()->getPointerAddressSpace() != 0;
      }))
    return;
  for (const char* name :
       {"no-builtin-memcpy", "no-builtin-memmove", "no-builtin-memset"})
    function.addFnAttr(name);
}

// Element-wise work that the matrix types can't say is written as a loop nest.
// LLVM unrolls the short inner loop, and vectorises the outer one with
// scatters. The feature is added only where that can happen, as it hinders
// inlining.
void AvoidSlowScatters(llvm::Function& function, const Plan& plan) {
  const llvm::Attribute features = function.getFnAttribute("target-features");
  if (!plan.target.core.scatters_slowly || !features.isValid() ||
      features.getValueAsString().empty() ||
      features.getValueAsString().contains("prefer-no-scatter"))
    return;
  const llvm::DominatorTree dominators(function);
  const llvm::LoopInfo loops(dominators);
  if (llvm::any_of(llvm::instructions(function), [&](llvm::Instruction& inst) {
        return llvm::isa<llvm::StoreInst>(inst) &&
               !inst.getOperand(0)->getType()->isVectorTy() &&
               loops.getLoopFor(inst.getParent()) != nullptr;
      })) {
    function.addFnAttr("target-features", features.getValueAsString().str() +
                                              ",+prefer-no-scatter");
  }
}

}  // namespace

absl::Status Emit(llvm::Function& function, const Plan& plan) {
  if (plan.lowered.empty()) return absl::OkStatus();
  llvm::IRBuilder<> builder(function.getContext());
  builder.setIsFPConstrained(
      function.hasFnAttribute(llvm::Attribute::StrictFP));

  DropFalseAttributes(function, plan);
  DropForcedChoices(function);
  AvoidSlowScatters(function, plan);
  KeepLoopsInOtherAddressSpaces(function, plan);
  Frame frame(plan, builder);
  // The old values are replaced last, as the plan and later steps still name
  // them.
  std::vector<std::pair<llvm::Instruction*, llvm::WeakTrackingVH>> replacements;
  for (const Step& step : plan.steps) {
    builder.SetInsertPoint(step.position);
    if (step.source != nullptr && step.source->getDebugLoc()) {
      builder.SetCurrentDebugLocation(step.source->getDebugLoc());
    }
    if (llvm::Value* value = EmitStep(frame, step)) {
      replacements.emplace_back(step.source, value);
    }
  }
  for (auto& [old, value] : replacements) old->replaceAllUsesWith(value);
  frame.Finish();

  if (absl::Status status = EraseLowered(plan.lowered); !status.ok())
    return status;
  ForwardStraddledStores(function, plan.target.core);
  EraseDeadVectors(function);
  // Without this attribute, the back end would split the kernels' vectors in
  // two.
  llvm::AttributeFuncs::updateMinLegalVectorWidthAttr(function,
                                                      plan.target.vector_bits);
  return absl::OkStatus();
}

}  // namespace matlower
