// Rewrites a loop so that it does its trips in groups, with a lane for each.

#ifndef MATLOWER_CC_STACK_GROUP_GROUP_LOOP_H_
#define MATLOWER_CC_STACK_GROUP_GROUP_LOOP_H_

#include "cc/stack/analysis/stack_loop.h"
#include "cc/target/target.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/Dominators.h"

namespace matlower::stack {

// What is computed ahead of the loop.
struct Bounds {
  // Gives the loop a preheader, and keeps the analyses up to date.
  static Bounds Compute(const StackLoop& loop, llvm::LoopInfo& loops,
                        llvm::DominatorTree& dominators,
                        llvm::ScalarEvolution& evolution);

  llvm::Value* repeats = nullptr;  // An i64.
  // An i1, or null if the loop needs no test.
  llvm::Value* may_overlap = nullptr;
  // These follow the region's counters, and the loop's last values.
  llvm::SmallVector<llvm::Value*> steps;
  llvm::SmallVector<llvm::Value*> last_values;
};

// Leaves `loop` and the analyses out of date.
void EmitGroupLoop(const StackLoop& loop, const Bounds& bounds, int width,
                   const llvm::LoopInfo& loops,
                   const llvm::DominatorTree& dominators, const Target& target,
                   bool allow_contract);

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_GROUP_GROUP_LOOP_H_
