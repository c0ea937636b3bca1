// Gaussian elimination with partial pivoting, in place.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_ELIMINATION_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_ELIMINATION_H_

#include <cstdint>

#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

// P A = L U in Crout's form: L has the pivots, and U a unit diagonal. A step
// then scales one row, which lies in strips, and not a column.
struct Elimination {
  // Starts as A, with any right-hand sides beside it.
  Matrix work;
  int64_t steps = 0;
  // Without L, the elements left of the diagonal end up meaningless.
  bool keeps_lower = true;
  // Row vectors: the row that each step took, and its pivot's reciprocal.
  Matrix rows;
  Matrix reciprocals;
};

// For a matrix of `shape` whose first `steps` columns are to be eliminated.
Elimination NewElimination(Code& code, Shape shape, int64_t steps,
                           bool keeps_lower);

// Returns whether the result can be trusted: no pivot is near rounding noise or
// the ends of the type's range, and all is finite.
Num Eliminate(const Elimination& elimination);

// The two ways of doing that, without the check.
void EliminateByAddress(const Elimination& elimination);
void EliminateByBlends(const Elimination& elimination);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_ELIMINATION_H_
