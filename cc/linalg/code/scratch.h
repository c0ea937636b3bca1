// The memory that a function's operations work in.

#ifndef MATLOWER_CC_LINALG_CODE_SCRATCH_H_
#define MATLOWER_CC_LINALG_CODE_SCRATCH_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "llvm/IR/Instructions.h"

namespace matlower::linalg {

class Code;

// A buffer is used again once its last handle is gone, so the frame grows with
// the largest operation and not with their number.
class Scratch {
 public:
  using Buffer = std::shared_ptr<llvm::Value*>;

  Scratch(llvm::Function& function, llvm::Align align)
      : function_(function), align_(align) {}

  llvm::Align align() const { return align_; }

  // LLVM keeps such a buffer in memory, where a broadcast needs no shuffle.
  Buffer Take(int64_t bytes);
  // This one is never used again, and LLVM may promote it to registers.
  llvm::Value* TakeForGood(int64_t bytes);

  // From here to `CloseHeap`, buffers come from one block that malloc gives,
  // and the code traps if that fails. `code` stands where the block is needed.
  void OpenHeap(Code& code);
  void CloseHeap(Code& code);

 private:
  llvm::AllocaInst* Allocate(int64_t bytes);

  llvm::Function& function_;
  llvm::Align align_;
  std::vector<Buffer> pool_;
  // The open heap block, its aligned start, and how much of it is taken.
  llvm::CallInst* block_ = nullptr;
  llvm::Instruction* heap_ = nullptr;
  int64_t heap_bytes_ = 0;
};

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_CODE_SCRATCH_H_
