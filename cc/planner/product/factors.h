// What a product multiplies, and by which rules.

#ifndef MATLOWER_CC_PLANNER_PRODUCT_FACTORS_H_
#define MATLOWER_CC_PLANNER_PRODUCT_FACTORS_H_

#include "cc/plan/access.h"
#include "cc/plan/plan.h"

namespace matlower {

// `call`'s depth, flags and inner step, with no operands yet.
Product DescribeProduct(MatrixMultiply& call, bool allow_contract);

// Whether the kernel takes its operands as they were before being widened.
bool ReadsNarrowOperands(const Product& product, const Target& target);

// What the kernel multiplies to get a rectangle of a product.
struct Factors {
  llvm::Value* lhs;
  Access lhs_access;
  llvm::Value* rhs;
  Access rhs_access;
};

// `part` is a rectangle of `call`'s result, or the transpose of one.
bool IsTransposedPart(const MatrixMultiply& call, const Access& part);
Factors FactorsOf(const MatrixMultiply& call, const Access& part);

// Of a full register of its sums.
int LanesOf(const Product& product, const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_PRODUCT_FACTORS_H_
