// Sends a step's result through scratch memory where it overlaps an operand.

#ifndef MATLOWER_CC_EMIT_OVERLAP_H_
#define MATLOWER_CC_EMIT_OVERLAP_H_

#include "cc/emit/frame/frame.h"
#include "cc/emit/vector/view.h"
#include "cc/plan/plan.h"

namespace matlower {

// Calls `write` once, with the view that `step` is to write its result to. The
// kernel is the same either way: an overlap only changes a pointer, and adds a
// copy afterwards.
void WriteResult(Frame& frame, const Step& step,
                 llvm::function_ref<void(const View&)> write);

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_OVERLAP_H_
