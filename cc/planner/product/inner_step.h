// Chooses the instruction at the heart of a product.

#ifndef MATLOWER_CC_PLANNER_PRODUCT_INNER_STEP_H_
#define MATLOWER_CC_PLANNER_PRODUCT_INNER_STEP_H_

#include "cc/plan/plan.h"

namespace matlower {

// The extension that `operand` is a view of, or null.
const llvm::CastInst* FindWidening(const llvm::Value* operand);

// Whether `product`'s operands are widened from types that `target` has a dot
// product for, the flags allow it, and there is enough work to repay packing.
bool HasDotKernel(const Product& product, const Target& target);

// For estimates, before the operands are planned.
Product WithLikelyInnerStep(Product product, const Target& target);

// Sets the inner step of `step`'s product from the operands it ended up with.
void ChooseInnerStep(const Target& target, Step& step);

const char* InnerStepName(InnerStep inner);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_PRODUCT_INNER_STEP_H_
