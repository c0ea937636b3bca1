// Exact scaling by powers of two, after which squares can't overflow.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_SCALING_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_SCALING_H_

#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

// A power of two near `size`, which is normal and has a normal reciprocal
// whatever `size` is.
Num ScaleFor(Num size);

// Divides `matrix` by a power of two near the sum of its magnitudes, and
// returns that.
Num Normalize(const Matrix& matrix);

// Adds up `term(i)` for i in [`begin`, `end`), with several sums in flight.
// Each sum starts as `zero`.
Num Sum(Num zero, Index begin, Index end, Unroll unroll,
        llvm::function_ref<Product(Index)> term);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_SCALING_H_
