#include "cc/ir/erase.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Instruction.h"
#include "llvm/Support/raw_ostream.h"

namespace matlower {
namespace {

std::string Quote(const llvm::Value& value) {
  // A wide constant operand can print as megabytes.
  constexpr size_t kMaxLength = 200;
  std::string text;
  llvm::raw_string_ostream(text) << value;
  return "'" + llvm::StringRef(text).trim().take_front(kMaxLength).str() + "'";
}

}  // namespace

absl::Status EraseLowered(llvm::ArrayRef<llvm::Instruction*> lowered) {
  const llvm::SetVector<llvm::Instruction*> members(lowered.begin(),
                                                    lowered.end());
  for (llvm::Instruction* inst : members) {
    for (llvm::User* user : inst->users()) {
      if (!members.contains(llvm::cast<llvm::Instruction>(user))) {
        return absl::InternalError(absl::StrCat(
            Quote(*inst), " was lowered, but is still used by ", Quote(*user)));
      }
    }
  }
  for (llvm::Instruction* inst : members) inst->dropAllReferences();
  for (llvm::Instruction* inst : members) inst->eraseFromParent();
  return absl::OkStatus();
}

}  // namespace matlower
