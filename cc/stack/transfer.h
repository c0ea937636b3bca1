// Moves a group of items between memory and vectors that have a lane for each.
//
//   a0 b0 c0  a1 b1 c1  a2 b2 c2 ...   <->   [a0 a1 a2 ...] [b0 b1 b2 ...] ...

#ifndef MATLOWER_CC_STACK_TRANSFER_H_
#define MATLOWER_CC_STACK_TRANSFER_H_

#include "cc/emit/vector/loops.h"
#include "cc/stack/stack_loop.h"
#include "cc/target/target.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower {

// The `width` items of `stream` from the one at `address` on.
struct Group {
  const Stream& stream;
  llvm::Value* address;
  int width;
  const Target& target;
};

// A vector for each element of an item.
Values LoadGroup(llvm::IRBuilderBase& builder, const Group& group);
void StoreGroup(llvm::IRBuilderBase& builder, const Group& group,
                llvm::ArrayRef<llvm::Value*> elements);

// Does for the next group what the stream's prefetch does for each item.
void PrefetchGroup(llvm::IRBuilderBase& builder, const Group& group);

}  // namespace matlower

#endif  // MATLOWER_CC_STACK_TRANSFER_H_
