// Keeps the attributes of a function true of the new code in it.

#ifndef MATLOWER_CC_IR_ATTRIBUTES_H_
#define MATLOWER_CC_IR_ATTRIBUTES_H_

#include "llvm/IR/Function.h"

namespace matlower {

// Some trips of the function's loops run in groups, with a lane for each, and
// the others one by one. Both must round alike.
inline constexpr char kHasGroups[] = "matlower-has-groups";

// Comparing addresses counts as capturing them.
inline void AllowAddressTests(llvm::Function& function) {
  for (llvm::Argument& argument : function.args())
    argument.removeAttr(llvm::Attribute::Captures);
}

// Allows a load of what the function has stored.
inline void AllowReadingBack(llvm::Function& function) {
  for (llvm::Argument& argument : function.args())
    argument.removeAttr(llvm::Attribute::WriteOnly);
  function.removeFnAttr(llvm::Attribute::Memory);
}

}  // namespace matlower

#endif  // MATLOWER_CC_IR_ATTRIBUTES_H_
