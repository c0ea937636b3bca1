// Elimination that takes the diagonal's pivots as they come.
//
// Most systems in filters, controllers and integrators are positive definite,
// or nearly so, or have a dominant diagonal. They need no search for pivots,
// which is half the time of a small elimination. A glance at the matrix decides
// whether to try, and the factors show whether that was stable.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_UNPIVOTED_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_UNPIVOTED_H_

#include "cc/linalg/algorithms/fallback.h"
#include "cc/linalg/code/matrix.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace matlower::linalg {

// Whether `a` is a lone matrix, too large for cofactors and small enough for
// straight code.
bool MayGoUnpivoted(const Matrix& a);

// Solves for `b`, or inverts if there is none. Where the matrix needs pivoting,
// `pivoted` writes the result to its argument, and gives the status.
Outcome SolveUnpivoted(const Matrix& a, const Matrix& b,
                       llvm::function_ref<Num(const Matrix&)> pivoted);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_UNPIVOTED_H_
