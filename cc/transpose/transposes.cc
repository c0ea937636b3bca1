#include "cc/transpose/transposes.h"

#include "cc/ir/matrix_ops.h"
#include "cc/transpose/chains.h"
#include "cc/transpose/folds.h"
#include "cc/transpose/narrow_operands.h"
#include "cc/transpose/orientation.h"
#include "cc/transpose/reorient.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"

namespace matlower {
namespace {

// Most functions settle after one round. In a tangled one, a round can open
// the way for another.
constexpr int kMaxRounds = 8;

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
            ? "the transpose is free: a product reads this operand either way"
            : "the transpose stays: moving it would leave as much to do");
  }
}

}  // namespace

absl::StatusOr<bool> OptimizeTransposes(llvm::Function& function,
                                        const CoreModel& core) {
  const llvm::LoopInfo loops{llvm::DominatorTree(function)};
  bool changed = false;
  for (int round = 0;; ++round) {
    absl::StatusOr<bool> folded =
        FoldTransposes(function, round == 0 ? Report::kYes : Report::kNo);
    if (!folded.ok()) return folded;
    changed |= *folded;
    if (round == kMaxRounds) break;

    absl::StatusOr<bool> rebracketed = RebracketChains(function);
    if (!rebracketed.ok()) return rebracketed;
    if (!*rebracketed) {
      if (!HasTranspose(function)) break;
      const Orientations plan = ChooseOrientations(function, loops, core);
      if (plan.reoriented.empty()) break;
      Reorient(plan, loops);
    }
    changed = true;
  }
  changed |= NarrowOperands(function);
  ExplainUnbracketedChains(function);
  ExplainRemaining(function);
  return changed;
}

}  // namespace matlower
