// The singular value decomposition: reflectors make the matrix bidiagonal, and
// Golub and Kahan's QR sweeps make that diagonal. A nearly singular block gets
// Demmel and Kahan's sweep without a shift.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_SVD_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_SVD_H_

#include "cc/linalg/algorithms/fallback.h"
#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

// Gives U, the descending values as a row vector, and V's transpose.
Outcome Svd(const Matrix& a, bool wants_u, bool wants_v, bool full);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_SVD_H_
