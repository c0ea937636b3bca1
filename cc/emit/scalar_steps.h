// Emits the steps that take one element out of a matrix, put one in, or reduce
// it to one.

#ifndef MATLOWER_CC_EMIT_SCALAR_STEPS_H_
#define MATLOWER_CC_EMIT_SCALAR_STEPS_H_

#include "cc/emit/frame/frame.h"
#include "cc/plan/plan.h"

namespace matlower {

// These return what replaces the step's source.
llvm::Value* EmitExtract(Frame& frame, const Step& step);
llvm::Value* EmitReduce(Frame& frame, const Step& step);

// Stores the scalar of `step`'s insertelement in its result's slot.
void EmitInsertInMemory(Frame& frame, const Step& step);

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_SCALAR_STEPS_H_
