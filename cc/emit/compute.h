// Emits a step that computes a matrix: loops over blocks, each of which runs
// the product if there is one, then the element-wise work, then its stores.

#ifndef MATLOWER_CC_EMIT_COMPUTE_H_
#define MATLOWER_CC_EMIT_COMPUTE_H_

#include "cc/emit/frame/expression.h"
#include "cc/emit/frame/frame.h"
#include "cc/plan/plan.h"

namespace matlower {

void EmitCompute(Frame& frame, const Step& step);

// All of the result of a step that doesn't loop.
Block WholeBlock(llvm::IRBuilderBase& builder, const Step& step);

// Gives the result of such a step its `values`, wherever it lives.
void DefineWhole(Frame& frame, const Step& step, const Block& block,
                 const Values& values);

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_COMPUTE_H_
