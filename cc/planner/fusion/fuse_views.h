// Answers the requests for transposes, views and shuffles, with no data moved
// where the reader can index their input instead.

#ifndef MATLOWER_CC_PLANNER_FUSION_FUSE_VIEWS_H_
#define MATLOWER_CC_PLANNER_FUSION_FUSE_VIEWS_H_

#include "cc/ir/strided_ops.h"
#include "cc/planner/fusion/step_graph.h"

namespace matlower {

void VisitView(StepGraph& graph, llvm::Instruction& view,
               const Rearrangement& layout, const Requests& requests);
void VisitStridedView(StepGraph& graph, MatrixView& view,
                      const Requests& requests);
void VisitShuffle(StepGraph& graph, llvm::ShuffleVectorInst& shuffle,
                  const Requests& requests);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_FUSION_FUSE_VIEWS_H_
