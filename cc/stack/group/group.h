// What each value of a loop has become, in the code for a group of its trips.

#ifndef MATLOWER_CC_STACK_GROUP_GROUP_H_
#define MATLOWER_CC_STACK_GROUP_GROUP_H_

#include <unordered_map>

#include "cc/stack/analysis/stack_loop.h"
#include "cc/stack/group/frame.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"

namespace matlower::stack {

// The items that run a block. There is always at least one. The other lanes may
// hold anything, and must have no effect.
struct Active {
  llvm::Value* mask = nullptr;
  // An i1, which is set where the mask is that of the whole group: whether the
  // group has an item in each lane.
  llvm::Value* is_full = nullptr;
  bool is_mostly_full = true;
};

// An i1: whether the lane of `mask` with an i64 number is set.
llvm::Value* IsActive(Frame& frame, llvm::Value* mask, llvm::Value* lane);
// The lanes of `mask` as the bits of an i64, with the first lane's lowest.
llvm::Value* BitsOf(Frame& frame, llvm::Value* mask);

class Group {
 public:
  // What all groups share is prepared before `setup`.
  Group(const StackLoop& loop, Frame& frame, llvm::Instruction* setup,
        bool allow_contract);

  const StackLoop& loop() const { return loop_; }
  Frame& frame() { return frame_; }
  llvm::IRBuilderBase& builder() { return frame_.builder(); }
  bool allow_contract() const { return allow_contract_; }

  bool IsNeeded(const llvm::Value& value) const {
    return loop_.needs.live.contains(&value);
  }
  const llvm::SmallBitVector& LiveOf(const llvm::Value& value) const {
    return loop_.needs.live.at(&value);
  }

  // For a value that is not varying: what it is in the first lane. In a local
  // that is interleaved, an address is an offset from null.
  llvm::Value* FirstOf(llvm::Value* value) const;
  void SetFirst(const llvm::Value& value, llvm::Value* first);
  // Computes that for an instruction, as a copy of it.
  void CloneFirst(const llvm::Instruction& inst);

  // The result lasts until `value` is asked for again.
  const GroupValue& ValueOf(llvm::Value* value);
  // The one element of a scalar.
  llvm::Value* VectorOf(llvm::Value* value);
  void Set(const llvm::Value& value, GroupValue result);

  // The memory of a local whose copies are interleaved.
  Slot& SlotOf(const Local& local) { return *local_slots_.at(&local); }

 private:
  llvm::Instruction* Clone(const llvm::Instruction& inst);
  Element SharedElement(llvm::Value* value, int64_t element);
  Slot& SharedSlot(llvm::Value* vector);

  const StackLoop& loop_;
  Frame& frame_;
  llvm::Instruction* setup_;
  bool allow_contract_;
  llvm::DenseMap<const llvm::Value*, llvm::Value*> firsts_;
  // The values of `firsts_` that are computed for each group.
  llvm::DenseSet<const llvm::Value*> in_group_;
  // References to these outlast insertions.
  std::unordered_map<const llvm::Value*, GroupValue> values_;
  llvm::DenseMap<const llvm::Value*, Slot*> shared_slots_;
  llvm::DenseMap<const Local*, Slot*> local_slots_;
};

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_GROUP_GROUP_H_
