// A value that is assigned in several places, as a phi's is on its edges.

#ifndef MATLOWER_CC_STACK_GROUP_VARIABLE_H_
#define MATLOWER_CC_STACK_GROUP_VARIABLE_H_

#include <vector>

#include "cc/stack/group/frame.h"
#include "llvm/ADT/SmallBitVector.h"

namespace matlower::stack {

class Variable {
 public:
  // It has the `live` elements, and starts as poison where the builder stands.
  Variable(Frame& frame, llvm::Type* type, const llvm::SmallBitVector& live);

  // With a `mask`, the other lanes keep what they have.
  void Assign(const GroupValue& value, llvm::Value* mask) const;
  // The result holds until the next assignment.
  GroupValue Read() const;
  // This result outlasts that, and the variable becomes poison again.
  GroupValue Take() const;

 private:
  void Clear() const;

  Frame* frame_;
  llvm::Type* type_;
  // Either the slot is set, or a part for each live element.
  Slot* slot_ = nullptr;
  std::vector<llvm::AllocaInst*> parts_;
};

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_GROUP_VARIABLE_H_
