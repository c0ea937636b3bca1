// Recognises a left operand that the program keeps packed for dot products, as
// AMX's B tile and the weights of most int8 inference are.

#ifndef MATLOWER_CC_PLANNER_FUSION_GROUPED_OPERAND_H_
#define MATLOWER_CC_PLANNER_FUSION_GROUPED_OPERAND_H_

#include "cc/plan/plan.h"

namespace matlower {

// If `node` of `step` is a dot product's left operand, and its value a shuffle
// that takes groups of four bytes apart, makes it read the shuffle's input
// instead and sets the product's `lhs_is_grouped`.
bool ReadGroups(Step& step, int node, const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_FUSION_GROUPED_OPERAND_H_
