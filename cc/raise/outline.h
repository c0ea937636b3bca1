// The control flow of a loop nest: its trip counts, and the order of its work.

#ifndef MATLOWER_CC_RAISE_OUTLINE_H_
#define MATLOWER_CC_RAISE_OUTLINE_H_

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "cc/raise/affine.h"
#include "cc/raise/nest.h"
#include "llvm/ADT/SmallPtrSet.h"

namespace llvm {
class BasicBlock;
}  // namespace llvm

namespace matlower::raising {

struct Outline {
  IterationSpace space;
  // The nest's instructions but for its branches, in the order of the source.
  std::vector<llvm::Instruction*> code;
  // The blocks ahead of a test that is not at the end of its loop. They run
  // once more than the loop has trips.
  llvm::SmallPtrSet<const llvm::BasicBlock*, 8> heads;
  // Where in `code` each inner loop ends, in that order.
  struct End {
    const llvm::Loop* loop;
    size_t position;
  };
  std::vector<End> ends;
  // How much of `code` comes before the first branch on data.
  size_t unconditional = 0;
};

// Fails unless each loop has one way in, one way out, and a constant number of
// trips. The errors are those of `ReadNest`.
absl::StatusOr<Outline> OutlineNest(const llvm::Loop& root,
                                    const NestAnalyses& analyses);

// Whether `inst` only tells the optimiser something.
bool IsHint(const llvm::Instruction& inst);

}  // namespace matlower::raising

#endif  // MATLOWER_CC_RAISE_OUTLINE_H_
