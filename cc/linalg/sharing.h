// Finds which operations of a function can use another's factorisation, and
// which results are left for anything to read.

#ifndef MATLOWER_CC_LINALG_SHARING_H_
#define MATLOWER_CC_LINALG_SHARING_H_

#include <bitset>
#include <vector>

#include "cc/ir/linalg_ops.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallVector.h"

namespace llvm {
class DominatorTree;
class LoopInfo;
}  // namespace llvm

namespace matlower::linalg {

// By the index of a result.
using Wanted = std::bitset<4>;

// `value` without the transposes around it, and whether their number is odd.
// `shape` is that of `value`, read column by column.
std::pair<llvm::Value*, bool> StripTransposes(llvm::Value* value, Shape shape);

// Whether the operation's scratch memory may be too much for the stack. It then
// lasts no longer than the operation, so nothing is shared.
bool IsLarge(const LinalgOp& op);

// A solve, an inverse and a determinant follow the first of them with the same
// A. A cholesky_solve follows the cholesky whose factor it gets. A leader
// dominates its followers, and no loop holds it without them.
class Sharing {
 public:
  // Only calls that `is_considered` take part.
  Sharing(llvm::Function& function, const llvm::DominatorTree& dominators,
          const llvm::LoopInfo& loops,
          llvm::function_ref<bool(const LinalgCall&)> is_considered = nullptr);

  // Each comes after those that dominate it.
  llvm::ArrayRef<LinalgCall*> calls() const { return calls_; }
  // Null for a call that does its own work.
  const LinalgCall* LeaderOf(const LinalgCall& call) const {
    return facts_.at(&call).leader;
  }
  llvm::ArrayRef<const LinalgCall*> FollowersOf(const LinalgCall& call) const {
    return facts_.at(&call).followers;
  }
  // Whether no code that runs after `follower` can need its leader's work.
  bool EndsSharing(const LinalgCall& follower) const {
    return facts_.at(&follower).ends_sharing;
  }
  Wanted WantedOf(const LinalgCall& call) const {
    return facts_.at(&call).wanted;
  }

 private:
  struct Facts {
    const LinalgCall* leader = nullptr;
    llvm::SmallVector<const LinalgCall*, 2> followers;
    bool ends_sharing = false;
    Wanted wanted;
  };

  bool IsRead(const llvm::Value& result) const;

  std::vector<LinalgCall*> calls_;
  llvm::DenseMap<const LinalgCall*, Facts> facts_;
};

// Puts a leader ahead of each loop that solves with one A in every trip. It is
// a determinant that nothing reads.
void HoistFactorisations(llvm::Function& function,
                         const llvm::DominatorTree& dominators,
                         const llvm::LoopInfo& loops);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_SHARING_H_
