// The source's own arithmetic, applied to one register at a time.

#ifndef MATLOWER_CC_EMIT_VECTOR_LANE_WISE_H_
#define MATLOWER_CC_EMIT_VECTOR_LANE_WISE_H_

#include "llvm/ADT/ArrayRef.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"

namespace matlower {

// Emits `inst`'s operation and flags on vectors of `width` lanes. Where one of
// `operands` is null, `inst`'s own is kept.
llvm::Value* EmitLaneWise(llvm::IRBuilderBase& builder,
                          const llvm::Instruction& inst,
                          llvm::ArrayRef<llvm::Value*> operands, size_t width,
                          bool allow_contract);

// The operation of one of the `llvm.vector.reduce` intrinsics.
class Reduction {
 public:
  Reduction(llvm::IRBuilderBase& builder, const llvm::Instruction& call,
            bool allow_contract);

  // Only fadd and fmul have one.
  llvm::Value* start() const {
    return call_.arg_size() == 2 ? call_.getArgOperand(0) : nullptr;
  }
  bool IsOrdered() const {
    return start() != nullptr && !flags_.allowReassoc();
  }

  llvm::Value* Combine(llvm::Value* a, llvm::Value* b) const;
  // Reduces `vector` on top of `total`, which may be null.
  llvm::Value* Continue(llvm::Value* total, llvm::Value* vector) const;

 private:
  llvm::IRBuilderBase& builder_;
  const llvm::IntrinsicInst& call_;
  llvm::FastMathFlags flags_;
};

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_VECTOR_LANE_WISE_H_
