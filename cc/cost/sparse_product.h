// The cost model's part for products with a sparse operand.

#ifndef MATLOWER_CC_COST_SPARSE_PRODUCT_H_
#define MATLOWER_CC_COST_SPARSE_PRODUCT_H_

#include "cc/cost/dense_product.h"

namespace matlower {

// As BestKernel, for a `product` that has a sparse operand. A kernel of too
// much code counts as far too slow.
Kernel BestSparseKernel(const Problem& problem, const Product& product,
                        const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_COST_SPARSE_PRODUCT_H_
