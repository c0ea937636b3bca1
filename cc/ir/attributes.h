// Drops the attributes of a function that new code in it makes false.

#ifndef MATLOWER_CC_IR_ATTRIBUTES_H_
#define MATLOWER_CC_IR_ATTRIBUTES_H_

#include "llvm/IR/Function.h"

namespace matlower {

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
