// The one heap block that holds the slots too large for the stack.

#ifndef MATLOWER_CC_EMIT_FRAME_HEAP_H_
#define MATLOWER_CC_EMIT_FRAME_HEAP_H_

#include "cc/plan/plan.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower {

// The block is allocated at the top of the function, unless the plan releases
// it ahead of calls. It is then allocated by each step that finds it missing.
// The code traps if malloc fails.
class HeapBlock {
 public:
  // `builder` is at the top of the function.
  HeapBlock(const Plan& plan, llvm::IRBuilderBase& builder);

  // The block's aligned start, for code from the builder's position up to the
  // next release.
  llvm::Value* Acquire();
  void Release();

  // Once the function is complete: frees the block at every return and on
  // unwinding, and drops the attributes that this makes false.
  void Finish();

 private:
  llvm::CallInst* Allocate();
  llvm::Value* Aligned(llvm::Value* block);
  void TrapIfNull(llvm::CallInst& block);
  void Free(llvm::IRBuilderBase& builder);

  const Plan& plan_;
  llvm::IRBuilderBase& builder_;
  // Either the block lasts and these are set,
  llvm::CallInst* block_ = nullptr;
  llvm::Value* start_ = nullptr;
  // or this variable holds it, and holds null while there is none.
  llvm::AllocaInst* variable_ = nullptr;
};

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_FRAME_HEAP_H_
