// The product of a factorisation's pivots, with no overflow on the way.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_DETERMINANT_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_DETERMINANT_H_

#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

// `value` is `fraction` * 2^`exponent`, rounded.
struct Determinant {
  Num value;
  Num fraction;
  Num exponent;
};

// `pivots` is a row vector. Unless one is NaN, the result is 0 where `is_zero`.
Determinant MultiplyPivots(const Matrix& pivots, Num is_odd, Num is_zero);

// Likewise for the diagonal of `factors`, where step i exchanged rows i and
// rows(i).
Determinant MultiplyDiagonal(const Matrix& factors, const Matrix& rows,
                             Num is_zero);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_DETERMINANT_H_
