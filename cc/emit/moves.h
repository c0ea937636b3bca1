// Emits the steps that only move elements: general shuffles, strided copies,
// bitcasts, and the hand-over to and from code that isn't lowered.

#ifndef MATLOWER_CC_EMIT_MOVES_H_
#define MATLOWER_CC_EMIT_MOVES_H_

#include "cc/emit/frame/frame.h"
#include "cc/plan/plan.h"

namespace matlower {

void EmitShuffle(Frame& frame, const Step& step);
void EmitStridedCopy(Frame& frame, const Step& step);
void EmitBitcast(Frame& frame, const Step& step);
void EmitImport(Frame& frame, const Step& step);
// Returns the matrix as one vector.
llvm::Value* EmitExport(Frame& frame, const Step& step);

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_MOVES_H_
