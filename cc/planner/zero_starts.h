// A sum starts from +0 only so that it is never -0. Without FMA that takes an
// add, which need not be where the sum waits for it.

#ifndef MATLOWER_CC_PLANNER_ZERO_STARTS_H_
#define MATLOWER_CC_PLANNER_ZERO_STARTS_H_

#include "cc/plan/plan.h"

namespace matlower {

// Adds the +0 of `A B + C` to C, which a loop may share. In a loop that does
// `X = X A`, adds it only for the other readers of X. No bit of a result
// changes.
void MoveZeroStarts(Plan& plan);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_ZERO_STARTS_H_
