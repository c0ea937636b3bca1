// The multiplies that remain of a product once an operand's zeros are skipped.

#ifndef MATLOWER_CC_PLAN_SPARSE_TERMS_H_
#define MATLOWER_CC_PLAN_SPARSE_TERMS_H_

#include <cstdint>
#include <vector>

#include "cc/plan/plan.h"
#include "cc/plan/registers.h"

namespace matlower {

// Whether `scalar`, which may be null, is a constant zero of either sign.
bool IsZero(const llvm::Value* scalar);

// One multiply-add into a register of the result.
struct Term {
  int64_t k = 0;
  // Lane i takes k + i: a diagonal of the left operand, times a stretch of the
  // right one's column. So an identity matrix needs one term, not one a lane.
  bool is_diagonal = false;
  // The sparse operand's elements. Any other lane is multiplied by zero.
  Lanes coefficients;
};

// The terms for the result's `lanes`, which are in one column. Each lane gets
// its own in increasing k, as in the dense sum.
std::vector<Term> TermsOf(const SparseOperand& sparse, const Lanes& lanes);

}  // namespace matlower

#endif  // MATLOWER_CC_PLAN_SPARSE_TERMS_H_
