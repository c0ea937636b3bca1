// Finds the products that each wait for their own previous result, as those of
// a filter's covariance do. Their latency counts, where others' throughput
// does.

#ifndef MATLOWER_CC_PLANNER_ANALYSIS_CHAINS_H_
#define MATLOWER_CC_PLANNER_ANALYSIS_CHAINS_H_

#include "cc/plan/product.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Instruction.h"

namespace matlower {

// Whether the result of `product` feeds its operands in the next trip of its
// loop. Outside any loop, it is whether the result is stored where an operand
// was loaded from, for the next call. A long way round counts as none.
Chain ChainOf(llvm::Instruction& product, const llvm::LoopInfo& loops);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_ANALYSIS_CHAINS_H_
