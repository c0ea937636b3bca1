// Keeps variables in SSA form while structured code is emitted.

#ifndef MATLOWER_CC_LINALG_CODE_VARIABLES_H_
#define MATLOWER_CC_LINALG_CODE_VARIABLES_H_

#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/ValueHandle.h"

namespace matlower::linalg {

// A stack of regions, each of which is a side of a branch or a loop's body.
// Unlike allocas, these variables show their constants while code is emitted.
class Variables {
 public:
  // The last values of the variables that a region assigned.
  using Assigned = llvm::MapVector<int, llvm::WeakTrackingVH>;
  using Key = std::tuple<const llvm::Value*, const llvm::Value*, int64_t>;

  int Add(llvm::Value* initial);
  llvm::Value* Read(int id) { return ReadAt(id, regions_.size() - 1); }
  void Write(int id, llvm::Value* value) { regions_.back().values[id] = value; }

  // What `make` gave for `key` in a region that is still open, or gives now.
  llvm::Value* Memoized(Key key, llvm::function_ref<llvm::Value*()> make);
  // For code that the earlier code may not dominate.
  void ForgetMemos() { regions_.back().memos.clear(); }

  void EnterBranch();
  // The assignments do not yet hold outside.
  Assigned LeaveBranch();
  // Gives each variable that either side assigned the value that `merge` makes
  // of the two sides' values.
  void Join(const Assigned& first, const Assigned& second,
            llvm::function_ref<llvm::Value*(llvm::Value*, llvm::Value*)> merge);

  // For a loop that tests at its end.
  void EnterLoop(llvm::BasicBlock* entry, llvm::BasicBlock* header);
  void LeaveLoop(llvm::BasicBlock* latch);

 private:
  struct Region {
    // Variables from this one on end with the region.
    int first_id = 0;
    Assigned values;
    llvm::DenseMap<Key, llvm::Value*> memos;
    // The rest is for a loop.
    llvm::BasicBlock* entry = nullptr;
    llvm::BasicBlock* header = nullptr;
    llvm::SmallVector<std::pair<int, llvm::PHINode*>> phis;
  };

  llvm::Value* ReadAt(int id, size_t depth);

  std::vector<Region> regions_ = std::vector<Region>(1);
  int count_ = 0;
};

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_CODE_VARIABLES_H_
