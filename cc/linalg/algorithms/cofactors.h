// Inverses, determinants and solves of up to four rows, by cofactors.
//
// These have one division and no pivot, but lose accuracy as the columns come
// near to being dependent. Hadamard's ratio, the determinant over the product
// of the columns' lengths, measures that whatever the columns' scales.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_COFACTORS_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_COFACTORS_H_

#include <cstdint>

#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

inline constexpr int64_t kMaxCofactorRows = 4;

struct Cofactors {
  // Copies in registers.
  Matrix a;
  Matrix adjugate;
  Num determinant;
  // Whether the determinant and the inverse are about as accurate as LU's.
  Num is_accurate;
  // Whether a solve is, after its one step of refinement.
  Num can_refine;
};

Cofactors ExpandByCofactors(const Matrix& a);

// Each writes to `x`, which is in registers.
void Invert(const Cofactors& cofactors, const Matrix& x);
void Solve(const Cofactors& cofactors, const Matrix& b, const Matrix& x);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_COFACTORS_H_
