// The cycles of a product that is written as loops, and of its raised form.

#ifndef MATLOWER_CC_COST_LOOP_NEST_H_
#define MATLOWER_CC_COST_LOOP_NEST_H_

#include <cstddef>
#include <cstdint>

#include "cc/plan/plan.h"

namespace matlower {

// The loops around `sum += a * b`.
struct SumLoops {
  int64_t sums = 1;
  int64_t depth = 1;
  int64_t inner_trips = 1;
  // The trips of the innermost loop that goes from sum to sum.
  int64_t run = 1;
  // The sums that a full register holds.
  int lanes = 1;
  bool is_depth_inner = false;
  bool may_reorder = false;
  // The innermost loop reads each array in order, or stays on one element.
  bool is_contiguous = false;
  bool may_overlap = false;
};

// What LLVM makes of such loops.
double LoopCycles(const SumLoops& loops, const Target& target);

// All steps of a function that has no loop of its own.
double PlanCycles(const Plan& plan);

double OverlapTestCycles(size_t tests);

}  // namespace matlower

#endif  // MATLOWER_CC_COST_LOOP_NEST_H_
