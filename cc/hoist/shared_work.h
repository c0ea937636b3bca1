// Finds the work that every trip of a loop shares, unless its stores interfere.

#ifndef MATLOWER_CC_HOIST_SHARED_WORK_H_
#define MATLOWER_CC_HOIST_SHARED_WORK_H_

#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cc/shape/shape_map.h"
#include "cc/target/target.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"

namespace matlower {

struct SharedWork {
  llvm::Loop* loop = nullptr;
  // This is one less than the trips. The latch is the only way out.
  const llvm::SCEV* repeats = nullptr;
  // These are in order. Each trip starts with them, before any store that may
  // interfere.
  std::vector<llvm::Instruction*> instructions;
  // A load among those and a store, which must be told apart at run time.
  std::vector<std::pair<llvm::Instruction*, llvm::Instruction*>> may_overlap;
  // Each of those accesses has its address in the first and in the last trip.
  llvm::MapVector<llvm::Instruction*,
                  std::pair<const llvm::SCEV*, const llvm::SCEV*>>
      addresses;
};

// Whether `matrix` is small enough to stay in registers throughout a loop.
bool StaysInRegisters(const llvm::Value& matrix, const ShapeMap& shapes,
                      const Target& target);

// The result has no instructions where there is nothing to gain. An error says
// what keeps a shared matrix in the loop.
absl::StatusOr<SharedWork> FindSharedWork(llvm::Loop& loop,
                                          const llvm::DominatorTree& dominators,
                                          llvm::ScalarEvolution& evolution,
                                          llvm::AAResults& aliases,
                                          const ShapeMap& shapes,
                                          const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_HOIST_SHARED_WORK_H_
