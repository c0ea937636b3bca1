// The one heap block that holds the slots too large for the stack.

#ifndef MATLOWER_CC_EMIT_FRAME_HEAP_H_
#define MATLOWER_CC_EMIT_FRAME_HEAP_H_

#include <cstdint>

#include "llvm/IR/IRBuilder.h"

namespace matlower {

// Calls malloc for `bytes`, and enough more to align them.
llvm::CallInst* AllocateHeapBlock(llvm::IRBuilderBase& builder, int64_t bytes,
                                  llvm::Align align);
llvm::Value* AlignHeapBlock(llvm::IRBuilderBase& builder, llvm::Value* block,
                            llvm::Align align);

// Once the function is complete: traps if `block` is null, frees it at every
// return and on unwinding, and drops the attributes that this makes false.
void ReleaseHeapBlock(llvm::IRBuilderBase& builder, llvm::CallInst* block);

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_FRAME_HEAP_H_
