// Answers the requests for products and lane-wise operations, in their user's
// own step where that is possible.

#ifndef MATLOWER_CC_PLANNER_FUSION_FUSE_COMPUTATIONS_H_
#define MATLOWER_CC_PLANNER_FUSION_FUSE_COMPUTATIONS_H_

#include "cc/planner/fusion/step_graph.h"

namespace matlower {

// Makes `request`'s node compute `inst`, and asks for its operands.
void ExpandLaneWise(StepGraph& graph, llvm::Instruction& inst, Request request);

void VisitComputation(StepGraph& graph, llvm::Instruction& inst,
                      Requests requests);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_FUSION_FUSE_COMPUTATIONS_H_
