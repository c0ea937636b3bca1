// The cycles of one dense kernel, from the operations that it will be made of.

#ifndef MATLOWER_CC_COST_KERNEL_CYCLES_H_
#define MATLOWER_CC_COST_KERNEL_CYCLES_H_

#include "cc/cost/dense_product.h"

namespace matlower {

// This is for the whole product, with its edges and its packing.
double KernelCycles(const ProductProblem& problem, const KernelChoice& kernel,
                    const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_COST_KERNEL_CYCLES_H_
