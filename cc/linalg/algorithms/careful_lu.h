// LU in LAPACK's form and with its arithmetic, for any input. It settles the
// cases that the faster methods are not sure of.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_CAREFUL_LU_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_CAREFUL_LU_H_

#include "cc/linalg/algorithms/fallback.h"
#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

struct Lu {
  // U, and below it the multipliers of a unit L.
  Matrix factors;
  // A row vector: step i exchanged rows i and rows(i).
  Matrix rows;
};

Lu FactorLuCarefully(const Matrix& a);

// k if the k-th pivot is the first that is zero, or else 0. Unless `exact`, so
// counts a pivot that is nothing but rounding noise.
Num FirstZeroPivot(const Lu& lu, bool exact);

// Gives X, or the inverse if `b` is missing.
Outcome SolveCarefully(const Matrix& a, const Matrix& b, bool exact);

// Applies the exchanges of `rows` to `x`, or undoes them. Unless `are_ordered`,
// a step may have taken a row above its own.
void Permute(const Matrix& rows, const Matrix& x, bool undoes = false,
             bool are_ordered = true);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_CAREFUL_LU_H_
