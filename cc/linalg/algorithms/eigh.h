// The symmetric eigenproblem: reflectors make the matrix tridiagonal, and QL
// sweeps with Wilkinson's shift make that diagonal.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_EIGH_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_EIGH_H_

#include "cc/linalg/algorithms/fallback.h"
#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

// Reads the upper triangle of `a`. Gives the ascending values as a row vector,
// and the vectors as columns.
Outcome Eigh(const Matrix& a, bool wants_vectors);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_EIGH_H_
