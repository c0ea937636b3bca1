// What part of a product will take, judged before its operands have homes.

#ifndef MATLOWER_CC_PLANNER_PRODUCT_ESTIMATE_H_
#define MATLOWER_CC_PLANNER_PRODUCT_ESTIMATE_H_

#include <optional>

#include "cc/plan/plan.h"
#include "cc/planner/analysis/known_elements.h"

namespace matlower {

struct Estimate {
  double cycles;
  // The operand whose zeros the kernel should skip, if that pays.
  std::optional<SparseOperand> sparse;
};

// `part` is a rectangle of the product, or of its transpose.
Estimate EstimatePart(const ProductMeaning& product, const Access& part,
                      KnownElements& known, const Target& target);

// Gives the same operand as EstimatePart, but is quick where nothing is known
// of the operands.
std::optional<SparseOperand> FindSparseOperand(const ProductMeaning& product,
                                               const Access& part,
                                               KnownElements& known,
                                               const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_PRODUCT_ESTIMATE_H_
