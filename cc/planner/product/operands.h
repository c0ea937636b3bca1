// What a kernel multiplies to get a product, or a part of one.

#ifndef MATLOWER_CC_PLANNER_PRODUCT_OPERANDS_H_
#define MATLOWER_CC_PLANNER_PRODUCT_OPERANDS_H_

#include "cc/plan/access.h"
#include "cc/plan/plan.h"
#include "cc/plan/product_part.h"

namespace matlower {

// Whether the kernel takes its operands as they were before being widened.
bool ReadsNarrowOperands(const ProductMeaning& product, const Target& target);

// What the kernel multiplies to get a rectangle of a product.
struct Operands {
  llvm::Value* lhs;
  Access lhs_access;
  llvm::Value* rhs;
  Access rhs_access;
};

// `part` is a rectangle of `call`'s result, or the transpose of one.
Operands OperandsOf(const MatrixMultiply& call, const Access& part);

// Whether the estimates of all of its kernels can be compared, even if it is
// short. It must go from memory to memory, with no other work that LLVM could
// fold into it, on a CPU where all shuffles cost about the same.
bool StandsAlone(const MatrixMultiply& call, const Target& target);

// Returns the lanes of a full register of the product's sums.
int LanesOf(const ProductMeaning& product, const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_PRODUCT_OPERANDS_H_
