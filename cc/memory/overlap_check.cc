#include "cc/memory/overlap_check.h"

#include <optional>

namespace matlower {

AddressRange OverlapCheck::RangeOf(llvm::Value* pointer,
                                   const MemoryLayout& layout,
                                   llvm::Value* run_time_stride) {
  if (run_time_stride == nullptr) {
    return {pointer, builder_.CreatePtrAdd(
                         pointer, builder_.getInt64(layout.SpanBytes()))};
  }
  llvm::Value* to_last_column = builder_.CreateMul(
      builder_.CreateZExtOrTrunc(run_time_stride, builder_.getInt64Ty()),
      builder_.getInt64((layout.shape.cols - 1) * layout.element_bytes));
  llvm::Value* last_column = builder_.CreatePtrAdd(pointer, to_last_column);
  llvm::Value* end = builder_.CreatePtrAdd(
      last_column, builder_.getInt64(layout.shape.rows * layout.element_bytes));
  return {pointer, end, builder_.CreateICmpULT(last_column, pointer)};
}

AddressRange OverlapCheck::RangeOf(llvm::Value* pointer, const MemoryOp& op) {
  if (const std::optional<MemoryLayout> layout = op.Layout())
    return RangeOf(pointer, *layout);
  return RangeOf(pointer,
                 {.shape = op.shape, .element_bytes = op.element_bytes},
                 op.stride);
}

AddressRange OverlapCheck::SweptTo(const AddressRange& first,
                                   llvm::Value* last) {
  if (last == first.begin) return first;
  llvm::Value* distance =
      builder_.CreatePtrDiff(builder_.getInt8Ty(), last, first.begin);
  llvm::Value* moved_end = builder_.CreatePtrAdd(first.end, distance);
  llvm::Value* ascends = builder_.CreateICmpULE(first.begin, last);
  llvm::Value* begin = builder_.CreateSelect(ascends, first.begin, last);
  return {begin, builder_.CreateSelect(ascends, moved_end, first.end),
          first.is_unbounded};
}

AddressRange OverlapCheck::SweptUp(const AddressRange& first,
                                   llvm::Value* bytes) {
  return {first.begin, builder_.CreatePtrAdd(first.end, bytes),
          first.is_unbounded};
}

void OverlapCheck::Compare(const AddressRange& a, const AddressRange& b,
                           bool may_coincide) {
  llvm::Value* begins_before = builder_.CreateICmpULT(a.begin, b.end);
  llvm::Value* overlaps =
      builder_.CreateAnd(begins_before, builder_.CreateICmpULT(b.begin, a.end));
  if (may_coincide)
    overlaps =
        builder_.CreateAnd(overlaps, builder_.CreateICmpNE(a.begin, b.begin));
  for (llvm::Value* reason : {overlaps, a.is_unbounded, b.is_unbounded}) {
    if (reason != nullptr) any_ = builder_.CreateOr(reason, any_);
  }
}

}  // namespace matlower
