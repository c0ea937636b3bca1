// What the stages that rewrite loops share.

#ifndef MATLOWER_CC_IR_MATRIX_LOOPS_H_
#define MATLOWER_CC_IR_MATRIX_LOOPS_H_

#include <vector>

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/Dominators.h"

namespace matlower {

struct MatrixLoop {
  llvm::Loop* loop;
  // Its first matrix intrinsic, which remarks point at.
  const llvm::Instruction* first;
};

// The innermost loops with a matrix intrinsic that one branch enters, and that
// ScalarEvolution may be asked about.
std::vector<MatrixLoop> FindMatrixLoops(const llvm::LoopInfo& loops,
                                        const llvm::DominatorTree& dominators);

// Whether `value` can be computed ahead of `loop`, with no new counter in
// another loop that may be rewritten.
bool IsKnownAhead(const llvm::SCEV* value, const llvm::Loop& loop,
                  llvm::ScalarEvolution& evolution);

// Gives `loop` a preheader if it has none, and returns that block's branch.
llvm::Instruction* EntryOf(llvm::Loop& loop, llvm::LoopInfo& loops,
                           llvm::DominatorTree& dominators);

}  // namespace matlower

#endif  // MATLOWER_CC_IR_MATRIX_LOOPS_H_
