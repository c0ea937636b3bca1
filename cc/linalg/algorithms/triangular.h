// Substitution with triangular matrices.
//
// A strip holds one unknown of several right-hand sides, and the triangle is
// read an element at a time. So it may lie either way, and nothing is shuffled.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_TRIANGULAR_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_TRIANGULAR_H_

#include "cc/linalg/algorithms/tile.h"
#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

// What a solved row is multiplied by: a row vector, or nothing for a
// unit diagonal.
struct Diagonal {
  Matrix values;

  Diagonal Reversed() const {
    return {values ? values.ColumnsReversed() : values};
  }
};

// A matrix for right-hand sides of `shape`, in the form that is solved fastest.
Matrix NewRightSides(Code& code, Shape shape);
Matrix CopyRightSides(const Matrix& b);

// Each overwrites `x` with the solution, and reads only the elements of `t` on
// its own side of the diagonal. `weights`, if any, is a row vector by which the
// right-hand sides' rows are multiplied first.
void SolveLower(const Matrix& t, const Diagonal& diagonal, const Matrix& x,
                const Matrix& weights = {});
void SolveUpper(const Matrix& t, const Diagonal& diagonal, const Matrix& x,
                const Matrix& weights = {});

// One step of SolveLower: solves for `tile`, given the rows of `x` above it.
void SolveTile(const Matrix& t, const Diagonal& diagonal, const Matrix& x,
               Tile& tile, Unroll unroll);

// Solves with just the square of `t` that has the tile's rows.
void Substitute(const Matrix& t, const Diagonal& diagonal, Tile& tile);

// The diagonal of `t`, as reciprocals where that saves time.
Diagonal DiagonalOf(const Matrix& t, const Matrix& x);

// k if the k-th element of the diagonal is the first that is zero, or else 0.
Num FirstZeroOnDiagonal(const Matrix& t);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_TRIANGULAR_H_
