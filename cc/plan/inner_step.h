// Which instruction a product can have at its heart on a target.

#ifndef MATLOWER_CC_PLAN_INNER_STEP_H_
#define MATLOWER_CC_PLAN_INNER_STEP_H_

#include "cc/plan/product.h"
#include "cc/target/target.h"

namespace matlower {

// The extension that `operand` is a view of, or null.
const llvm::CastInst* FindWidening(const llvm::Value* operand);

// A multiply and an add, which are fused if the flags allow.
InnerStep PlainInnerStep(const ProductMeaning& product);

// A dot product, if `target` has one for what the casts widen and the flags
// allow it, or else the plain step. Either cast may be null.
InnerStep InnerStepFor(const ProductMeaning& product, const llvm::CastInst* lhs,
                       const llvm::CastInst* rhs, const Target& target);

// The step to expect before the operands are planned. It is a dot product only
// if there is enough work to repay packing.
InnerStep LikelyInnerStep(const ProductMeaning& product, const Target& target);

// Whether a sum that could use FMA may be faster without.
bool MayUnfuse(const ProductMeaning& product, const Target& target);

const char* InstructionName(MultiplyInstruction instruction);

}  // namespace matlower

#endif  // MATLOWER_CC_PLAN_INNER_STEP_H_
