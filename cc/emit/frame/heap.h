// The one heap block that holds the slots too large for the stack.

#ifndef MATLOWER_CC_EMIT_FRAME_HEAP_H_
#define MATLOWER_CC_EMIT_FRAME_HEAP_H_

#include <cstdint>
#include "llvm/IR/IRBuilder.h"

namespace matlower {

// The code traps if malloc fails.
class HeapBlock {
 public:
  enum class Lifetime : uint8_t {
    kWholeFunction,
    // The block lasts from an `Acquire` that finds it missing, until a
    // `Release`.
    kUntilRelease,
  };

  // `builder` is at the top of the function, and outlives this object.
  HeapBlock(llvm::IRBuilderBase& builder, int64_t bytes, llvm::Align align,
            Lifetime lifetime = Lifetime::kWholeFunction);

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

  llvm::IRBuilderBase& builder_;
  llvm::Function& function_;
  int64_t bytes_;
  llvm::Align align_;
  // These are for kWholeFunction.
  llvm::CallInst* block_ = nullptr;
  llvm::Value* start_ = nullptr;
  // For kUntilRelease, this holds the block, or null while there is none.
  llvm::AllocaInst* variable_ = nullptr;
};

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_FRAME_HEAP_H_
