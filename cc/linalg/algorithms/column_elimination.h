// Elimination with partial pivoting but no exchanges, for a small lone matrix:
// a row that has given a pivot is only masked.
//
// A small matrix is bound by the chain from one pivot to the next. With the
// columns in strips, a maximum across lanes gives the pivot's size, and its
// reciprocal is under way while its row is still being found. That chain is
// half as long as one that moves rows, at the price of arithmetic on the masked
// ones.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_COLUMN_ELIMINATION_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_COLUMN_ELIMINATION_H_

#include <cstdint>

#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

// What is to be left of the matrix.
enum class Goal : uint8_t {
  kUpper,
  kBothFactors,
  // The same, with LAPACK's choice among pivots of one size. Only in registers.
  kLapackFactors,
  // By Gauss and Jordan's method, which does it in the rows that LU would mask.
  kInverse,
};

struct ColumnElimination {
  // Row j has column j, and any column of right-hand sides follows those of A.
  // The multipliers are negated.
  Matrix columns;
  // Row vectors: the row that each step took, its pivot and the reciprocal.
  Matrix order;
  Matrix pivots;
  Matrix reciprocals;
  // Whether all is finite, and no pivot is near rounding noise.
  Num is_regular;
  // These are set only if the columns never left the registers. The first has
  // a row for each step, with the number of its pivot's lane in every lane.
  Matrix lanes;
  Matrix held;
  // For kLapackFactors, a row vector: the row that each step would have
  // exchanged with its own.
  Matrix exchanges;
};

// The strips of one of the `held` columns.
llvm::SmallVector<Num, 2> HeldColumn(const ColumnElimination& elimination,
                                     Index j);
// The `held` columns of A, with their elements in the order of the pivots.
Matrix HeldInOrder(const ColumnElimination& elimination);

// `b` is one column, or missing. The second needs `CanPermute` for A's rows.
ColumnElimination EliminateInMemory(const Matrix& a, const Matrix& b,
                                    Goal goal);
ColumnElimination EliminateInRegisters(const Matrix& a, const Matrix& b,
                                       Goal goal);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_COLUMN_ELIMINATION_H_
