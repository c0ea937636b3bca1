// Decides what a product's kernel reads its operands from.

#ifndef MATLOWER_CC_PLANNER_FUSION_OPERAND_SOURCES_H_
#define MATLOWER_CC_PLANNER_FUSION_OPERAND_SOURCES_H_

#include "cc/planner/fusion/step_graph.h"

namespace matlower {

// Answers `request`, for an operand of `product`, with a copy that a loop can
// share or with its known scalars. Otherwise asks its value. Returns its node.
int SupplyOperand(StepGraph& graph, Product& product, Request request);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_FUSION_OPERAND_SOURCES_H_
