// The matrix exponential, by scaling, a Taylor polynomial and squaring.
//
// A polynomial needs no solve, so it suits lanes. The scale comes from the
// norms of A^3 and A^4, as Al-Mohy and Higham advise, so that a matrix that is
// far from normal is not scaled, and squared, more than it needs.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_EXPM_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_EXPM_H_

#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

Matrix Expm(const Matrix& a);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_EXPM_H_
