// Moves a group of items between memory and vectors that have a lane for each.
//
//   a0 b0 c0  a1 b1 c1  a2 b2 c2 ...   <->   [a0 a1 a2 ...] [b0 b1 b2 ...] ...

#ifndef MATLOWER_CC_STACK_GROUP_TRANSFER_H_
#define MATLOWER_CC_STACK_GROUP_TRANSFER_H_

#include <cstdint>

#include "cc/emit/vector/loops.h"
#include "cc/memory/memory_op.h"
#include "cc/stack/group/frame.h"
#include "llvm/ADT/SmallBitVector.h"

namespace matlower::stack {

// Where the items of a group lie. All of them may be accessed.
struct Items {
  // These lie `stride` bytes apart, from `first` on.
  static Items Spaced(Frame& frame, llvm::Value* first, int64_t stride,
                      llvm::Type* element, const MemoryLayout& layout,
                      llvm::Align align);

  // There is one for each lane.
  Values pointers;
  llvm::Type* element = nullptr;
  MemoryLayout layout;
  llvm::Align align;
  // Whether each item starts where the one before ends.
  bool is_one_run = false;
};

GroupValue LoadItems(Frame& frame, const Items& items,
                     const llvm::SmallBitVector& live);
void StoreItems(Frame& frame, const Items& items, const GroupValue& value);

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_GROUP_TRANSFER_H_
