// What a group does for each instruction, other than phis and branches.

#ifndef MATLOWER_CC_STACK_GROUP_OPERATIONS_H_
#define MATLOWER_CC_STACK_GROUP_OPERATIONS_H_

#include <vector>

#include "cc/ir/linalg_ops.h"
#include "cc/linalg/group.h"
#include "cc/stack/group/accesses.h"
#include "cc/stack/group/group.h"

namespace matlower::stack {

class Operations {
 public:
  Operations(Group& group, GroupLinalg& linalg)
      : group_(group),
        frame_(group.frame()),
        builder_(group.builder()),
        linalg_(linalg),
        accesses_(group) {}

  void Emit(llvm::Instruction& inst, const Active& active);

 private:
  GroupValue Move(const llvm::Instruction& move);
  GroupValue MoveAtIndex(const llvm::Instruction& move, const Active& active);
  GroupValue LaneWise(const llvm::Instruction& inst, const Active& active);
  GroupValue Address(const llvm::GetElementPtrInst& address);
  GroupValue PackBits(const llvm::Instruction& cast);
  GroupValue Reduce(const llvm::CallInst& call);
  GroupValue FieldWithOverflow(const llvm::ExtractValueInst& field);
  void Factorise(const LinalgCall& call, const Active& active);
  void CallForEachItem(const llvm::CallInst& call, const Active& active);

  Group& group_;
  Frame& frame_;
  llvm::IRBuilderBase& builder_;
  GroupLinalg& linalg_;
  Accesses accesses_;
  // The matrices whose factorisations a later operation may share.
  std::vector<Slot*> systems_;
};

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_GROUP_OPERATIONS_H_
