// Remarks about raising, placed in the user's own file.

#ifndef MATLOWER_CC_RAISE_USER_LINE_H_
#define MATLOWER_CC_RAISE_USER_LINE_H_

#include "llvm/ADT/StringRef.h"
#include "llvm/ADT/Twine.h"

namespace llvm {
class Function;
class Instruction;
}  // namespace llvm

namespace matlower::raising {

bool AreRemarksWanted(const llvm::Function& function);

// These report at the line of `at`. If that is in a header, they report at the
// lines of the file being compiled that lead there.
void ReportRaised(const llvm::Instruction& at, llvm::StringRef name,
                  const llvm::Twine& message);
void ReportNotRaised(const llvm::Instruction& at, llvm::StringRef name,
                     const llvm::Twine& message);

}  // namespace matlower::raising

#endif  // MATLOWER_CC_RAISE_USER_LINE_H_
