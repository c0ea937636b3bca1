// Code that was written as plain loops may run on a small stack, and where
// there is no heap. Its function carries an attribute that tells the planner.

#ifndef MATLOWER_CC_IR_SMALL_FRAME_H_
#define MATLOWER_CC_IR_SMALL_FRAME_H_

#include <cstdint>

#include "cc/ir/matrix_ops.h"
#include "llvm/IR/Function.h"

namespace matlower {

inline constexpr llvm::StringLiteral kSmallFrame = "matlower-small-frame";

// Such a frame grows by at most 8 KB. The slots of any one nest keep to this,
// which leaves room for spills, and for nests whose slots differ in size.
inline constexpr int64_t kMaxNestBytes = 4608;
// The most for a copy that is only made for speed, for a product's packed left
// operand, and for the padding of all slots.
inline constexpr int64_t kMaxTemporaryBytes = 2 << 10;
inline constexpr int64_t kMaxPanelBytes = 3 << 10;
inline constexpr int64_t kMaxPaddingBytes = 1 << 10;

inline bool HasSmallFrame(const llvm::Function& function) {
  return function.hasFnAttribute(kSmallFrame);
}

// Whether the frame has room for a copy of `value` that is only made for speed.
inline bool MayCopyForSpeed(const llvm::Instruction& value) {
  return !HasSmallFrame(*value.getFunction()) ||
         LaneCount(value.getType()) * value.getType()->getScalarSizeInBits() <=
             8 * kMaxTemporaryBytes;
}

// The loads and stores that stand for loops are marked as such.
inline constexpr llvm::StringLiteral kRaised = "matlower.raised";

inline void MarkRaised(llvm::Instruction& access) {
  access.setMetadata(kRaised, llvm::MDNode::get(access.getContext(), {}));
}

inline bool IsMarkedRaised(const llvm::Instruction& inst) {
  return IsMatrixIntrinsic(&inst) && inst.hasMetadata(kRaised);
}

// The most lanes of `element` that a small frame's packed panel may have.
inline int64_t MaxPanelLanes(const llvm::Type& element) {
  return kMaxPanelBytes * 8 / element.getScalarSizeInBits();
}

}  // namespace matlower

#endif  // MATLOWER_CC_IR_SMALL_FRAME_H_
