#include "cc/ir/remarks.h"

#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/Instruction.h"

namespace matlower {
namespace {

template <typename Remark, typename Place>
void Report(const char* pass, const llvm::Function* function, const Place& at,
            llvm::StringRef name, const llvm::Twine& message) {
  // A function with no name is a stage's trial, and not the user's code.
  if (!function->hasName()) return;
  llvm::OptimizationRemarkEmitter(function, /*BFI=*/nullptr).emit([&] {
    return Remark(pass, name, &at) << message.str();
  });
}

}  // namespace

void Remarks::Applied(const llvm::Instruction& at, llvm::StringRef name,
                      const llvm::Twine& message) const {
  Report<llvm::OptimizationRemark>(pass_, at.getFunction(), at, name, message);
}

void Remarks::Applied(const llvm::Function& at, llvm::StringRef name,
                      const llvm::Twine& message) const {
  Report<llvm::OptimizationRemark>(pass_, &at, at, name, message);
}

void Remarks::Missed(const llvm::Instruction& at, llvm::StringRef name,
                     const llvm::Twine& message) const {
  Report<llvm::OptimizationRemarkMissed>(pass_, at.getFunction(), at, name,
                                         message);
}

void Remarks::Noted(const llvm::Instruction& at, llvm::StringRef name,
                    const llvm::Twine& message) const {
  Report<llvm::OptimizationRemarkAnalysis>(pass_, at.getFunction(), at, name,
                                           message);
}

}  // namespace matlower
