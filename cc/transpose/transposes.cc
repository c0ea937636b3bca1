#include "cc/transpose/transposes.h"

#include "cc/ir/matrix_ops.h"
#include "cc/transpose/chains.h"
#include "cc/transpose/folds.h"
#include "cc/transpose/orientation.h"
#include "cc/transpose/turning.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"

namespace matlower {
namespace {

// The search is exact on most expressions. On tangled ones, another round can
// improve on the last.
constexpr int kMaxRounds = 4;

bool HasTranspose(const llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function),
                      llvm::IsaPred<MatrixTranspose>);
}

void ExplainRemaining(const llvm::Function& function) {
  const auto is_right_operand = [](const llvm::Use& use) {
    const llvm::Use* operand = ProductOperandOf(use);
    return operand != nullptr && operand->getOperandNo() == 1;
  };
  for (const llvm::Instruction& inst : llvm::instructions(function)) {
    if (!llvm::isa<MatrixTranspose>(inst)) continue;
    kTransposeRemarks.Noted(
        inst, "TransposeKept",
        llvm::all_of(inst.uses(), is_right_operand)
            ? "the transpose is free: a product reads its right operand "
              "either way"
            : "the transpose stays: moving it would leave as much to do");
  }
}

}  // namespace

absl::StatusOr<bool> OptimizeTransposes(llvm::Function& function) {
  absl::StatusOr<bool> folded = FoldTransposes(function, Report::kYes);
  if (!folded.ok()) return folded;
  absl::StatusOr<bool> rebracketed = RebracketChains(function);
  if (!rebracketed.ok()) return rebracketed;
  bool changed = *folded || *rebracketed;
  if (!HasTranspose(function)) return changed;

  const llvm::LoopInfo loops{llvm::DominatorTree(function)};
  bool needs_folding = *rebracketed;
  for (int round = 0;; ++round) {
    if (needs_folding) {
      folded = FoldTransposes(function, Report::kNo);
      if (!folded.ok()) return folded;
    }
    if (round == kMaxRounds) break;
    const TurnPlan plan = ChooseOrientations(function, loops);
    if (plan.turned.empty()) break;
    Turn(plan, loops);
    changed = needs_folding = true;
  }
  ExplainRemaining(function);
  return changed;
}

}  // namespace matlower
