// Householder's reflectors, applied from the left to rows that lie in strips.
// Then a product with a reflector's vector is a sum of rows, and nothing is
// added across lanes.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_HOUSEHOLDER_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_HOUSEHOLDER_H_

#include <cstdint>
#include <functional>

#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

// H = I - weight v v' takes the vector (first, tail) to (beta, 0), where v is
// (head, tail). So the tail needs no scaling, and can be used before the square
// root is known. As in LAPACK, H is the identity if the tail is zero.
struct Reflector {
  Num beta;
  Num head;
  Num weight;
};

// The matrix has been scaled, so a `tail_square` that underflows is negligible.
// With `expects_tail`, the result means nothing for such a one.
Reflector MakeReflector(Num first, Num tail_square, bool expects_tail = false);

// H(0) H(1) ..., where H(k) starts at row k + `offset`.
struct Reflectors {
  Reflectors(const Matrix& tails, int64_t count, int offset, Home home);

  void Set(Index k, const Reflector& reflector) const;

  // Column k has the tail of H(k), below row k + `offset`.
  Matrix tails;
  int64_t count;
  int offset;
  // Row vectors, with room for one more reflector, which is the identity.
  Matrix heads;
  Matrix weights;
};

// How far the loops of a matrix's reduction are written out.
struct Schedule {
  int width;
  Home home;
  Unroll steps;
  Unroll rows;
};

// A reduction that only prepares an iteration is worth less code.
enum class Role : bool { kWhole, kPreparation };

Schedule ScheduleFor(const Code& code, Shape shape, Role role);

// One pass over some rows of `strips` strips from `col` on, which finishes
// applying one reflector and starts on the next.
struct Pass {
  using Column = std::function<Num(Index)>;

  const Matrix& matrix;
  Index col;
  int strips;
  // If set, row i loses `factors(i)` times `update`.
  Column factors;
  llvm::SmallVector<Num> update;
  // If set, the result is the sum of each new row i times `weights(i)`.
  Column weights;

  Index Col(int strip) const { return col + strip * matrix.width(); }
  llvm::SmallVector<Num> Run(Index begin, Index end, Unroll unroll) const;
};

// Calls `visit` with the column and the strips of each pass that it takes to
// cover the columns of `matrix` from `first` on.
void ForEachPass(const Matrix& matrix, Index first, Unroll unroll,
                 llvm::function_ref<void(Index, int)> visit);

// Likewise up to column `end`, which is at most `strips` strips away.
void ForEachPass(const Matrix& matrix, Index first, Index end, int64_t strips,
                 Unroll unroll, llvm::function_ref<void(Index, int)> visit);

// Applies `count` reflectors from `first` on, in that order, to the columns of
// `matrix` from `col` on. It takes two passes in all. The reflectors have no
// offset, and their tails fill whole strips.
void ReflectTogether(const Reflectors& reflectors, Index first, int count,
                     const Matrix& matrix, Index col);

// The first `cols` columns of the product of the reflectors.
Matrix FormQ(const Reflectors& reflectors, int64_t cols, Role role);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_HOUSEHOLDER_H_
