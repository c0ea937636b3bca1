// Checked removal of instructions that a stage has replaced.

#ifndef MATLOWER_CC_IR_ERASE_H_
#define MATLOWER_CC_IR_ERASE_H_

#include "absl/status/status.h"
#include "llvm/ADT/ArrayRef.h"

namespace llvm {
class Instruction;
}  // namespace llvm

namespace matlower {

// Erases `lowered`, whose members may use each other, in cycles too, and may be
// listed more than once. If a member has a user outside the set, returns an
// internal error that names both, and erases nothing.
absl::Status EraseLowered(llvm::ArrayRef<llvm::Instruction*> lowered);

}  // namespace matlower

#endif  // MATLOWER_CC_IR_ERASE_H_
