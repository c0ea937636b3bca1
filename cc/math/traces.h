// Runs of blocks that are executed together, and the moving of code up them.

#ifndef MATLOWER_CC_MATH_TRACES_H_
#define MATLOWER_CC_MATH_TRACES_H_

#include <vector>

#include "cc/ir/alias_analysis.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Analysis/LoopInfo.h"

namespace matlower::math {

// Each block of a trace dominates the next, and is followed by it unless a
// check fails. Other blocks may run in between, such as the arms of an `if`.
using Trace = llvm::SmallVector<llvm::BasicBlock*, 4>;

// It is valid until the function's blocks change.
class Traces {
 public:
  explicit Traces(llvm::Function& function);

  // Each block is on one of them.
  llvm::ArrayRef<Trace> all() const { return traces_; }
  bool IsInInnermostLoop(const Trace& trace) const;

  bool AreOnOne(const llvm::Instruction& a, const llvm::Instruction& b) const;
  // These two take instructions that are on one trace.
  bool Precedes(const llvm::Instruction& a, const llvm::Instruction& b) const;
  llvm::Instruction& FirstOf(llvm::ArrayRef<llvm::Value*> instructions) const;

  // Moves up what is needed for `value` to dominate `point`, or moves nothing
  // and returns false. That may take none of the instructions in `fixed`.
  bool MakeAvailable(llvm::Value* value, llvm::Instruction& point,
                     llvm::ArrayRef<llvm::Value*> fixed = {});
  bool MakeOperandsAvailable(llvm::Instruction& user, llvm::Instruction& point,
                             llvm::ArrayRef<llvm::Value*> fixed = {});

 private:
  bool CanMoveUp(const llvm::Instruction& inst, const llvm::Instruction& point);

  LocalAliasAnalysis aliases_;
  const llvm::DominatorTree& dominators_;
  llvm::LoopInfo loops_;
  std::vector<Trace> traces_;
  llvm::DenseMap<const llvm::BasicBlock*, size_t> trace_of_;
};

}  // namespace matlower::math

#endif  // MATLOWER_CC_MATH_TRACES_H_
