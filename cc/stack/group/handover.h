// Passes what a group has computed to the trips of a loop that is split.

#ifndef MATLOWER_CC_STACK_GROUP_HANDOVER_H_
#define MATLOWER_CC_STACK_GROUP_HANDOVER_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "cc/stack/group/group.h"
#include "cc/stack/group/variable.h"
#include "llvm/ADT/MapVector.h"

namespace matlower::stack {

class Handover {
 public:
  explicit Handover(Group& group) : group_(group), frame_(group.frame()) {}

  // Keeps a value that the group has just computed, if the trips take it.
  void Offer(llvm::Instruction& inst);

  // A trip skips an inner loop that the group has done. For that, it needs the
  // edge by which its item left, and the values that went with it.
  void OpenLoop(const llvm::Loop& inner);
  void LeaveLoop(llvm::BasicBlock* from, llvm::BasicBlock* to,
                 llvm::Value* mask);
  void CloseLoop();

  // Makes the loop use these values, and removes from it all that the group has
  // done. `lane` is an i64 that says which item of its group a trip is.
  void Rewrite(llvm::Value* lane);

 private:
  using Edge = std::pair<llvm::BasicBlock*, llvm::BasicBlock*>;
  // A value for each item, one after the other.
  struct Buffer {
    llvm::Value* memory = nullptr;
    int64_t stride = 0;
  };
  struct InnerLoop {
    const llvm::Loop* loop;
    std::vector<Edge> exits;
    Buffer exit_numbers;
    std::vector<llvm::Instruction*> results;
  };

  Buffer Put(GroupValue value);
  llvm::Value* Take(llvm::IRBuilderBase& builder, const Buffer& buffer,
                    llvm::Type* type, llvm::Value* lane) const;
  void Skip(const InnerLoop& inner, llvm::Value* lane);

  Group& group_;
  Frame& frame_;
  llvm::MapVector<llvm::Instruction*, Buffer> buffers_;
  std::vector<InnerLoop> inner_loops_;
  // These are for the last of those, while it is open.
  std::optional<Variable> exit_number_;
  llvm::MapVector<llvm::Value*, Variable> results_;
};

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_GROUP_HANDOVER_H_
