// Finds the parts of a local variable that are never anything but zero.

#ifndef MATLOWER_CC_PLANNER_ANALYSIS_LOCAL_ZEROS_H_
#define MATLOWER_CC_PLANNER_ANALYSIS_LOCAL_ZEROS_H_

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"

namespace matlower {

// This serves `Matrix f = {};` followed by loops or block stores that fill some
// of it. The order of the writes is ignored.
class LocalZeros {
 public:
  // Without `evolution`, a write in a loop may be anywhere.
  LocalZeros(llvm::ScalarEvolution* evolution,
             const llvm::DominatorTree& dominators)
      : evolution_(evolution), dominators_(dominators) {}

  // The lanes that are zero or undefined, if `load` is a load of a matrix from
  // a local variable. Otherwise none.
  llvm::BitVector ZeroLanes(llvm::Instruction& load);

 private:
  const llvm::BitVector& ZeroBytes(llvm::AllocaInst& variable);

  llvm::ScalarEvolution* evolution_;
  const llvm::DominatorTree& dominators_;
  llvm::DenseMap<const llvm::AllocaInst*, llvm::BitVector> zero_bytes_;
};

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_ANALYSIS_LOCAL_ZEROS_H_
