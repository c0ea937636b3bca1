// The raise stage: turns loop nests of constant size into matrix operations.

#ifndef MATLOWER_CC_RAISE_RAISE_H_
#define MATLOWER_CC_RAISE_RAISE_H_

#include "cc/target/target.h"

namespace llvm {
class Function;
}  // namespace llvm

namespace matlower::raising {

struct RaiseOptions {
  // Whether to raise loops, and calls of BLAS.
  bool loops = true;
  bool blas = false;
  // Inlining is over, and the stage will not run again.
  bool is_final = true;
};

// A cheap test of whether `Raise` may have anything to do.
bool MayRaise(const llvm::Function& function);

// Before:                                After:
//   for (i...) for (j...) for (k...)       if (c overlaps a or b) the loops;
//     c[i][j] += a[i][k] * b[k][j];        else store(multiply_add(b, a, c), c)
//
// Element-wise loops and transposes that are near a product are raised too.
//
// Requires: `function` has no unreachable block.
// Ensures: every result keeps its bits, and no other byte is touched. Unless
// `is_final`, a later run has to finish the work. Returns whether `function`
// changed.
bool Raise(llvm::Function& function, const Target& target,
           const RaiseOptions& options);

}  // namespace matlower::raising

#endif  // MATLOWER_CC_RAISE_RAISE_H_
