#include "cc/raise/bounds_checks.h"

#include <optional>
#include <utility>
#include <vector>

#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/InstructionSimplify.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"

namespace matlower::raising {

namespace {

bool HasSettledBranch(const llvm::BasicBlock* block) {
  const auto* branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator());
  return branch != nullptr && branch->isConditional() &&
         llvm::isa<llvm::ConstantInt>(branch->getCondition());
}

}  // namespace

bool SettleBoundsChecks(const llvm::Loop& root,
                        llvm::ScalarEvolution& evolution) {
  if (llvm::any_of(root.blocks(), HasSettledBranch)) return true;
  const auto is_short = [&](const llvm::Loop* loop) {
    const auto* most = llvm::dyn_cast<llvm::SCEVConstant>(
        evolution.getConstantMaxBackedgeTakenCount(loop));
    return most != nullptr && most->getAPInt().isIntN(12);
  };
  if (root.getExitingBlock() != nullptr ||
      !llvm::all_of(root.getLoopsInPreorder(), is_short))
    return false;
  std::vector<std::pair<llvm::WeakVH, bool>> answers;
  for (llvm::BasicBlock* block : root.blocks()) {
    for (llvm::Instruction& inst : *block) {
      const auto* test = llvm::dyn_cast<llvm::ICmpInst>(&inst);
      if (test == nullptr || test->use_empty() ||
          !evolution.isSCEVable(test->getOperand(0)->getType()))
        continue;
      if (const std::optional<bool> answer = evolution.evaluatePredicateAt(
              test->getPredicate(), evolution.getSCEV(test->getOperand(0)),
              evolution.getSCEV(test->getOperand(1)), test))
        answers.emplace_back(&inst, *answer);
    }
  }
  for (const auto& [handle, answer] : answers) {
    if (auto* test = llvm::cast_or_null<llvm::Instruction>(handle)) {
      llvm::replaceAndRecursivelySimplify(
          test, llvm::ConstantInt::getBool(test->getType(), answer));
    }
  }
  return !answers.empty();
}

}  // namespace matlower::raising
