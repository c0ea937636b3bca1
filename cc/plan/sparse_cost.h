// The cost model's part for products with a sparse operand.

#ifndef MATLOWER_CC_PLAN_SPARSE_COST_H_
#define MATLOWER_CC_PLAN_SPARSE_COST_H_

#include "cc/plan/cost_model.h"

namespace matlower {

// As BestKernel, for a `product` that has a sparse operand. A kernel of too
// much code counts as far too slow.
Kernel BestSparseKernel(const Problem& problem, const Product& product,
                        const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_PLAN_SPARSE_COST_H_
