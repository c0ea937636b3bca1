// The one cost model for product kernels.

#ifndef MATLOWER_CC_PLAN_COST_MODEL_H_
#define MATLOWER_CC_PLAN_COST_MODEL_H_

#include "cc/plan/plan.h"

namespace matlower {

// The block of accumulators that computes a `result` in the fewest cycles,
// edges included, among those that fit the register file.
Shape BestProductBlock(Shape result, int lanes, const Product& product,
                       const Target& target);

// Estimates, good for comparing with each other. A product is taken to have its
// best block, and its operands to be ready.
double ProductCycles(Shape result, int lanes, const Product& product,
                     const Target& target);
double TransposeCycles(Shape result, int lanes, const Target& target);
double CopyCycles(Shape result, int lanes, const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_PLAN_COST_MODEL_H_
