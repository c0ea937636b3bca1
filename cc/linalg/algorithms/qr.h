// QR by Householder's reflectors, with LAPACK's signs. Where squares would
// leave the type's range, each column is first scaled by a power of two.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_QR_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_QR_H_

#include <cstdint>

#include "cc/linalg/algorithms/householder.h"
#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

struct Qr {
  // Above the diagonal, the tails' matrix has R.
  Reflectors reflectors;
  // Row vectors in strips: R's diagonal, and the reciprocals of the heads.
  Matrix diagonal;
  Matrix tail_scales;
};

Qr FactorQr(const Matrix& a);

// The first `rows` rows of R.
Matrix UpperFactor(const Qr& qr, int64_t rows);
// LAPACK's form: R with the reflectors below it, and the row vector tau.
Matrix PackedFactors(const Qr& qr);
Matrix Tau(const Qr& qr);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_QR_H_
