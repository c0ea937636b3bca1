// Counted loops and conditional code, made in the middle of a block.
//
// Each function leaves the builder before the instruction that it started at,
// in the same BasicBlock object. Only what came before moves to a new block, so
// the work is linear in the code emitted, and successors' phis stay valid.

#ifndef MATLOWER_CC_EMIT_VECTOR_LOOPS_H_
#define MATLOWER_CC_EMIT_VECTOR_LOOPS_H_

#include <cstdint>

#include "cc/ir/matrix_ops.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower {

using Values = llvm::SmallVector<llvm::Value*, 16>;

// Tells LLVM not to unroll or vectorize the loop that `latch` closes.
void LeaveLoopAlone(llvm::Instruction& latch);

// Runs `body` for the i64 indices 0, `step`, ... `trips` times. `body` updates
// `carried`, which ends up holding the last trip's values. One trip makes no
// loop. LLVM is told not to unroll or vectorize it: it is already blocked.
void EmitLoop(llvm::IRBuilderBase& builder, int64_t trips, int64_t step,
              Values& carried, llvm::function_ref<void(llvm::Value*)> body);

// Covers `total` with a loop over spans of `size`, then one shorter span.
void ForEachSpan(
    llvm::IRBuilderBase& builder, int64_t total, int64_t size,
    llvm::function_ref<void(llvm::Value* start, int64_t size)> body);
// Does the same, with `carried` as in EmitLoop.
void ForEachSpan(
    llvm::IRBuilderBase& builder, int64_t total, int64_t size, Values& carried,
    llvm::function_ref<void(llvm::Value* start, int64_t size)> body);
// Does the same with no loop, so that each start is a constant.
void UnrollSpans(
    llvm::IRBuilderBase& builder, int64_t total, int64_t size,
    llvm::function_ref<void(llvm::Value* start, int64_t size)> body);

// Covers `total` with blocks of `size`, column by column, and smaller ones at
// its edges.
void ForEachBlock(
    llvm::IRBuilderBase& builder, Shape total, Shape size,
    llvm::function_ref<void(llvm::Value* row, llvm::Value* col, Shape)> body);

// Runs `body` if `condition` holds, which is mostly rare.
void EmitIf(llvm::IRBuilderBase& builder, llvm::Value* condition,
            llvm::function_ref<void()> body, bool is_rare = true);

// Runs `usual` if `condition` holds, and `rare` otherwise. Returns the values
// of the one that ran.
Values EmitIfElse(llvm::IRBuilderBase& builder, llvm::Value* condition,
                  llvm::function_ref<Values()> usual,
                  llvm::function_ref<Values()> rare);

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_VECTOR_LOOPS_H_
