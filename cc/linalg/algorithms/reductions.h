// Reflectors from both sides that leave a scaled matrix with two or three
// diagonals. The matrix is overwritten with their tails.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_REDUCTIONS_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_REDUCTIONS_H_

#include "cc/linalg/algorithms/householder.h"
#include "cc/linalg/algorithms/rotations.h"
#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

// `work` = Q `band` Q', where `work` has both its triangles.
Reflectors Tridiagonalize(const Matrix& work, const Schedule& schedule,
                          const Band& band);

struct TwoSides {
  Reflectors left;
  Reflectors right;
};

// `work` = left `band` right', where `work` is not wide and `band` is upper.
TwoSides Bidiagonalize(const Matrix& work, const Schedule& schedule,
                       const Band& band);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_REDUCTIONS_H_
