// The kernels that skip an operand's zeros, and the cycles of each.

#ifndef MATLOWER_CC_COST_SPARSE_PRODUCT_H_
#define MATLOWER_CC_COST_SPARSE_PRODUCT_H_

#include "cc/cost/dense_product.h"

namespace matlower {

// These are as for a dense product. A kernel of too much code counts as far too
// slow.
void ForEachKernel(const ProductProblem& problem, const SparseOperand& sparse,
                   const Target& target, KernelVisitor visit);
KernelChoice BestKernel(const ProductProblem& problem,
                        const SparseOperand& sparse, const Target& target);

// The cycles to make the operand in memory, which only a dense kernel needs.
double BuildingCycles(const SparseOperand& sparse, int lanes,
                      const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_COST_SPARSE_PRODUCT_H_
