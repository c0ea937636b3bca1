// A group's loads, stores and prefetches. None touches a byte for an idle lane.

#ifndef MATLOWER_CC_STACK_GROUP_ACCESSES_H_
#define MATLOWER_CC_STACK_GROUP_ACCESSES_H_

#include <cstdint>

#include "cc/memory/memory_op.h"
#include "cc/stack/group/group.h"
#include "cc/stack/group/transfer.h"
#include "llvm/ADT/DenseMap.h"

namespace matlower::stack {

class Accesses {
 public:
  explicit Accesses(Group& group) : group_(group), frame_(group.frame()) {}

  GroupValue Load(const llvm::Instruction& load, const Active& active);
  void Store(const llvm::Instruction& store, const Active& active);
  // Does for the next group what `prefetch` does for each item.
  void Prefetch(const llvm::Instruction& prefetch);

 private:
  // Calls `transfer` with places at which all lanes can be accessed.
  void WithItems(const MemoryOp& op, const Active& active,
                 llvm::function_ref<void(const Items&)> transfer);
  // Stands in for the memory of an idle lane.
  llvm::Value* Dummy(const MemoryOp& op, int64_t bytes);

  Group& group_;
  Frame& frame_;
  // By their sizes.
  llvm::DenseMap<int64_t, llvm::Value*> zeros_;
  llvm::DenseMap<int64_t, llvm::Value*> sinks_;
  llvm::DenseMap<int64_t, llvm::Value*> detours_;
};

// These access the element of a slot that each lane of an i64 vector names.
llvm::Value* GatherFrom(Frame& frame, Slot& slot, llvm::Value* indices,
                        llvm::Value* mask);
void ScatterTo(Frame& frame, Slot& slot, llvm::Value* indices,
               llvm::Value* vector, llvm::Value* mask);

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_GROUP_ACCESSES_H_
