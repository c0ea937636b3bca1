// Cholesky's factorisation of a positive definite matrix, as U' D U.
//
// That form keeps square roots off the chain of pivots, and a solve needs none.
// It is as stable as the usual one. Where a pivot is nearly lost to rounding or
// to the range of the type, the usual one is computed instead, so that what
// fails is what fails in LAPACK.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_CHOLESKY_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_CHOLESKY_H_

#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

struct Cholesky {
  // Only the elements above the diagonal mean anything.
  Matrix unit;
  // Row vectors. A denormal pivot has the smallest normal number's reciprocal.
  Matrix pivots;
  Matrix reciprocals;
  // False wherever a pivot is denormal.
  Num is_regular;
  Num status;
};

// Reads the upper triangle of `a`.
Cholesky FactorCholesky(const Matrix& a);

// The upper triangular F with A = F' F, and U with its ones and zeros.
Matrix UpperFactor(const Cholesky& factors);
Matrix UnitFactor(const Cholesky& factors);

Matrix SolveCholesky(const Cholesky& factors, const Matrix& b);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_CHOLESKY_H_
