// The one run-time test of whether two stretches of memory overlap. LLVM's own
// knows only plain loads and stores.

#ifndef MATLOWER_CC_MEMORY_OVERLAP_CHECK_H_
#define MATLOWER_CC_MEMORY_OVERLAP_CHECK_H_

#include "cc/memory/memory_op.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower {

// The bytes from `begin` up to `end`, as values of the emitted code.
struct AddressRange {
  llvm::Value* begin = nullptr;
  llvm::Value* end = nullptr;
  // An i1, or null for false. A stride that wraps around walks down through
  // memory, and the bounds then say nothing.
  llvm::Value* is_unbounded = nullptr;
};

// Emits the ranges of matrices, and then compares pairs of them.
class OverlapCheck {
 public:
  explicit OverlapCheck(llvm::IRBuilderBase& builder)
      : builder_(builder), any_(builder.getFalse()) {}

  // The range of a matrix at `pointer`. A `run_time_stride`, if there is one,
  // replaces the layout's.
  AddressRange RangeOf(llvm::Value* pointer, const MemoryLayout& layout,
                       llvm::Value* run_time_stride = nullptr);
  // The range that `op` would access at `pointer`. Its type is not scalable.
  AddressRange RangeOf(llvm::Value* pointer, const MemoryOp& op);

  // Extends `first` to all that a loop touches, which moves it evenly up or
  // down until it begins at `last`.
  AddressRange SweptTo(const AddressRange& first, llvm::Value* last);
  // Does the same for a loop that moves it up by `bytes`, an i64, in all.
  AddressRange SweptUp(const AddressRange& first, llvm::Value* bytes);

  // With `may_coincide`, the two pass if they begin at the same address: the
  // caller then reads each element before it writes that element.
  void Compare(const AddressRange& a, const AddressRange& b,
               bool may_coincide = false);

  // An i1: whether any pair so far overlaps, or may.
  llvm::Value* any() const { return any_; }

 private:
  llvm::IRBuilderBase& builder_;
  llvm::Value* any_;
};

}  // namespace matlower

#endif  // MATLOWER_CC_MEMORY_OVERLAP_CHECK_H_
