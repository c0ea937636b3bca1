// Plane rotations, and what the iterations that use them share.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_ROTATIONS_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_ROTATIONS_H_

#include <cstdint>

#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

// An iteration gives up after this many sweeps for each row.
inline constexpr int kSweepsPerRow = 30;

// Takes (f, g) to (length, 0).
struct Rotation {
  Num cosine;
  Num sine;
  Num length;
};

// Exactly the identity, with f for its length, where `is_idle` or where f and g
// are too small to square.
Rotation MakeRotation(Num f, Num g, Num is_idle);

// Rows x and y become c x + s y and c y - s x. `matrix` may be missing.
void RotateRows(const Matrix& matrix, Index x, Index y,
                const Rotation& rotation);

// Like RotateRows, but keeps that work behind the start of another rotation.
void RotateRowsDuring(const Rotation& under_way, const Matrix& matrix, Index x,
                      Index y, const Rotation& rotation);

// Applies the rotations of a sweep, each only once the next is under way. Their
// work then overlaps that one's square root, and doesn't queue up behind its
// own.
class Trail {
 public:
  // Each rotation is of rows x and x + `step`, where the next one's x is.
  Trail(Code& code, const Matrix& matrix, Index first, int step);

  // Applies the rotation that is held, if any. The next is of row `x`.
  void CatchUp(Index x, const Rotation& under_way) const;
  void Hold(const Rotation& rotation);
  // `x` is that of the last rotation.
  void Finish(Index x) const;

 private:
  const Matrix& matrix_;
  Index first_;
  int step_;
  Var cosine_;
  Var sine_;
};

// The diagonal of a scaled tridiagonal or bidiagonal matrix, and the elements
// beside it. Both are row vectors of one length.
struct Band {
  Band(Code& code, int64_t size, Home home);

  int64_t size() const { return diagonal.cols(); }
  Unroll unroll() const { return UnrollIf(diagonal.needs_unrolling()); }
  // Whether `beside(i)` is negligible, or NaN.
  Num SplitsAt(Index i) const;
  Num IsFinite() const;

  Matrix diagonal;
  Matrix beside;
};

// The transpose of `matrix` in strips.
Matrix TransposeOf(const Matrix& matrix);

// `matrix` with each row times its element of the row vector `factors`, if any,
// and all NaN unless `is_sound`. Idle rotations change the sign of a zero, so
// every zero becomes positive.
Matrix Finished(const Matrix& matrix, Num is_sound, const Matrix& factors = {});

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_ROTATIONS_H_
