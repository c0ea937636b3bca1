#include "cc/ir/matrix_loops.h"

#include <vector>

#include "cc/ir/alias_analysis.h"
#include "cc/ir/matrix_ops.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

namespace matlower {
namespace {

const llvm::Instruction* FindMatrixIntrinsic(const llvm::Loop& loop) {
  for (const llvm::BasicBlock* block : loop.blocks()) {
    for (const llvm::Instruction& inst : *block) {
      if (IsMatrixIntrinsic(&inst)) return &inst;
    }
  }
  return nullptr;
}

}  // namespace

std::vector<MatrixLoop> FindMatrixLoops(const llvm::LoopInfo& loops,
                                        const llvm::DominatorTree& dominators) {
  std::vector<MatrixLoop> found;
  for (llvm::Loop* loop : loops.getLoopsInPreorder()) {
    const llvm::BasicBlock* entry = loop->getLoopPredecessor();
    if (!loop->isInnermost() || entry == nullptr ||
        !llvm::isa<llvm::BranchInst>(entry->getTerminator()) ||
        !SuitsScalarEvolution(*loop->getHeader(), dominators))
      continue;
    if (const llvm::Instruction* first = FindMatrixIntrinsic(*loop))
      found.push_back({loop, first});
  }
  return found;
}

bool IsKnownAhead(const llvm::SCEV* value, const llvm::Loop& loop,
                  llvm::ScalarEvolution& evolution) {
  return !llvm::isa<llvm::SCEVCouldNotCompute>(value) &&
         evolution.isLoopInvariant(value, &loop) &&
         !llvm::SCEVExprContains(value, [&](const llvm::SCEV* part) {
           const auto* counter = llvm::dyn_cast<llvm::SCEVAddRecExpr>(part);
           return counter != nullptr && !counter->getLoop()->contains(&loop);
         });
}

llvm::Instruction* EntryOf(llvm::Loop& loop, llvm::LoopInfo& loops,
                           llvm::DominatorTree& dominators) {
  if (loop.getLoopPreheader() == nullptr) {
    llvm::InsertPreheaderForLoop(&loop, &dominators, &loops, nullptr,
                                 /*PreserveLCSSA=*/false);
  }
  return loop.getLoopPreheader()->getTerminator();
}

}  // namespace matlower
