// The control flow of one trip of a loop, in the order in which a group of
// trips goes through it.

#ifndef MATLOWER_CC_STACK_ANALYSIS_REGION_H_
#define MATLOWER_CC_STACK_ANALYSIS_REGION_H_

#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/Dominators.h"

namespace matlower::stack {

// The error that says why a loop is left as it is.
absl::Status Declined(const llvm::Twine& reason);

// A block, as a node of the dominator tree. Nodes are named by their positions.
struct Node {
  llvm::BasicBlock* block = nullptr;
  // The innermost loop around the block, which may be the region's own.
  const llvm::Loop* loop = nullptr;
  int parent = -1;
  // The children that are in `loop`.
  llvm::SmallVector<int, 2> inside;
  // For an inner loop's header: the children of the loop as a whole, and the
  // position after its last block.
  llvm::SmallVector<int, 2> after;
  int loop_end = 0;
  // Whether every trip that enters the parent comes here.
  bool always_follows = false;

  bool HeadsInnerLoop() const { return loop_end != 0; }
};

struct Region {
  // Fails unless the loop is counted and its control flow is reducible.
  static absl::StatusOr<Region> Of(llvm::Loop& loop, llvm::LoopInfo& loops,
                                   const llvm::DominatorTree& dominators,
                                   llvm::ScalarEvolution& evolution);

  llvm::Loop* loop = nullptr;
  // Each block comes after its predecessors, but for back edges. The blocks of
  // an inner loop are adjacent, and so are those that one block dominates.
  std::vector<Node> nodes;
  llvm::DenseMap<const llvm::BasicBlock*, int> positions;
  std::vector<llvm::Instruction*> instructions;

  // The number of trips after the first, unless one leaves early.
  const llvm::SCEV* repeats = nullptr;
  // The branch that ends the loop then, and whether it ends a trip too.
  llvm::BranchInst* counted_exit = nullptr;
  bool tests_last = false;
  bool may_leave_early = false;
  // The header's phis that move by even steps, with those steps.
  llvm::SmallVector<std::pair<llvm::PHINode*, const llvm::SCEV*>> counters;

  // These give -1 for what is outside the region.
  int PositionOf(const llvm::BasicBlock* block) const;
  int PositionOf(const llvm::Value& value) const;
  // The same for the target of a branch, which is -1 if that ends the trip.
  int TargetOf(const llvm::BasicBlock* block) const;
  // Null unless `value` is one of the counters.
  const llvm::SCEV* StepOf(const llvm::Value& value) const;
  // The header of the outermost inner loop around a node, or -1.
  int InnerLoopAround(int position) const;
  // The condition of the node's branch, or null if it has none that matters
  // within the trip.
  llvm::Value* ConditionOf(int position) const;
};

// Each successor of `block`, once.
llvm::SmallVector<llvm::BasicBlock*, 2> DistinctSuccessors(
    llvm::BasicBlock* block);

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_ANALYSIS_REGION_H_
