// Chooses which operands of a product are copied into the kernel's own order.

#ifndef MATLOWER_CC_PLANNER_PRODUCT_PACKED_OPERANDS_H_
#define MATLOWER_CC_PLANNER_PRODUCT_PACKED_OPERANDS_H_

#include <vector>

#include "cc/plan/plan.h"
#include "llvm/Analysis/LoopInfo.h"

namespace matlower {

// Whether a column of `node` is contiguous in memory, or all one element.
bool IsAlongColumns(const Plan& plan, const Node& node);

// Adds the matrices that `step`'s product packs into. Its block is chosen. A
// step that packs ahead of a loop goes to `added`.
void PlanPacking(const llvm::LoopInfo& loops, Plan& plan, Step& step,
                 std::vector<Step>& added);

// The branch into the outermost loop around `user` that `operand` is the same
// throughout, or null if there is none.
llvm::Instruction* AheadOfLoops(const llvm::LoopInfo& loops,
                                const llvm::Value& operand,
                                const llvm::Instruction& user);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_PRODUCT_PACKED_OPERANDS_H_
