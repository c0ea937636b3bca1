// How a stage tells what it rewrote, or why it did not. The records are LLVM
// remarks, so -Rpass, optimisation records and the explorer all see them.

#ifndef MATLOWER_CC_IR_REMARKS_H_
#define MATLOWER_CC_IR_REMARKS_H_

#include "llvm/ADT/StringRef.h"
#include "llvm/ADT/Twine.h"

namespace llvm {
class Function;
class Instruction;
}  // namespace llvm

namespace matlower {

// Costs next to nothing unless someone listens.
class Remarks {
 public:
  // `pass` is a string literal that starts with "matlower".
  constexpr explicit Remarks(const char* pass) : pass_(pass) {}

  // The rewrite `name` (in CamelCase) fired.
  void Applied(const llvm::Instruction& at, llvm::StringRef name,
               const llvm::Twine& message) const;
  void Applied(const llvm::Function& at, llvm::StringRef name,
               const llvm::Twine& message) const;
  // A rewrite was held back. Say by what, and the cure if there is one.
  void Missed(const llvm::Instruction& at, llvm::StringRef name,
              const llvm::Twine& message) const;
  // A finding that calls for no action, such as why there was nothing to do.
  void Noted(const llvm::Instruction& at, llvm::StringRef name,
             const llvm::Twine& message) const;

 private:
  const char* pass_;
};

}  // namespace matlower

#endif  // MATLOWER_CC_IR_REMARKS_H_
