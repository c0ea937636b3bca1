#include "cc/linalg/algorithms/cofactors.h"

#include <cstdint>
#include <map>
#include <utility>

#include "cc/linalg/algorithms/tile.h"
#include "cc/linalg/code/copy.h"
#include "llvm/ADT/bit.h"

namespace matlower::linalg {
namespace {

// Determinants of square parts of a matrix, each computed once.
class Minors {
 public:
  explicit Minors(const Matrix& a) : a_(a) {}

  // `rows` and `cols` are sets of bits.
  Num Of(unsigned rows, unsigned cols) {
    if (rows == 0) return a_.code().Real(1);
    if (const auto found = known_.find({rows, cols}); found != known_.end())
      return found->second;
    // Expanding along the row whose partner is missing leaves one of the two
    // pairs of rows, so that the smallest minors are shared.
    const int row = rows == 0b0111 || rows == 0b1011 ? llvm::bit_width(rows) - 1
                                                     : llvm::countr_zero(rows);
    bool subtracts = llvm::popcount(rows & ((1U << row) - 1)) % 2 != 0;
    Num sum = a_.code().Real(0);
    for (int col = 0; col < a_.cols(); ++col) {
      if ((cols >> col & 1) == 0) continue;
      const Product term =
          a_(row, col) * Of(rows ^ 1U << row, cols ^ 1U << col);
      sum = subtracts ? sum - term : sum + term;
      subtracts = !subtracts;
    }
    return known_[{rows, cols}] = sum;
  }

 private:
  const Matrix& a_;
  std::map<std::pair<unsigned, unsigned>, Num> known_;
};

// The product of the squares of the columns' lengths. Each has a floor, so that
// neither this nor a cofactor that matters can underflow.
Num SquaredHadamardBound(const Matrix& a) {
  Code& code = a.code();
  const int n = static_cast<int>(a.rows());
  const Limits limits = code.limits();
  Num bound = code.Real(1);
  for (int col = 0; col < n; ++col) {
    Num square =
        code.Real(Limits::Power((limits.digits - limits.max_exponent) / n));
    for (int row = 0; row < n; ++row)
      square = square + a(row, col) * a(row, col);
    bound = bound * square;
  }
  return bound;
}

}  // namespace

Cofactors ExpandByCofactors(const Matrix& source) {
  Code& code = source.code();
  const int n = static_cast<int>(source.rows());
  const Matrix a(code, source.shape(), 1, Home::kRegisters);
  const Matrix adjugate(code, source.shape(), 1, Home::kRegisters);
  Copy(source, a);
  const Num bound = SquaredHadamardBound(a);
  Minors minors(a);
  const unsigned all = (1U << n) - 1;
  const Num determinant = minors.Of(all, all);
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < n; ++j) {
      const Num minor = minors.Of(all ^ 1U << i, all ^ 1U << j);
      adjugate.Set(j, i, (i + j) % 2 == 0 ? minor : -minor);
    }
  }
  const auto exceeds = [&](int exponent) {
    return determinant * determinant > bound * Limits::Power(2 * exponent);
  };
  // One step of refinement squares the error.
  const int refinable = 4 - code.limits().digits / 2;
  // A cofactor's error, relative to the largest, is at most the ratio's -1/2
  // power for three rows, and its -2/3 power for four. Two rows have none.
  return {.a = a,
          .adjugate = adjugate,
          .determinant = determinant,
          .is_accurate = exceeds(n == 2 ? refinable : -8),
          .can_refine = exceeds(refinable)};
}

void Invert(const Cofactors& cofactors, const Matrix& x) {
  const Num reciprocal = 1 / cofactors.determinant;
  Copy(cofactors.adjugate, x, Part::kAll,
       [&](Index, Index, Num strip) -> Num { return strip * reciprocal; });
}

void Solve(const Cofactors& cofactors, const Matrix& b, const Matrix& x) {
  Code& code = x.code();
  const int n = static_cast<int>(x.rows());
  const Matrix inverse(code, {n, n}, 1, Home::kRegisters);
  Invert(cofactors, inverse);
  Copy(b, x);
  const Matrix zeros = Matrix::Computed(code, x.shape(), x.width(),
                                        [](Index, Index) { return 0; });
  const Matrix column(code, {n, x.width()}, x.width(), Home::kRegisters);
  code.For(
      0, x.cols(), UnrollIf(x.needs_unrolling()),
      [&](Index col) {
        const Matrix solution = x.Block(0, col, column.shape());
        Tile residual(solution, 0, 0, {n, 1});
        Tile guess(zeros, 0, 0, {n, 1});
        guess.Add(inverse, solution, 0, n, Unroll::kYes);
        guess.Store(column);
        residual.Subtract(cofactors.a, column, 0, n, Unroll::kYes);
        residual.Store(column);
        guess.Add(inverse, column, 0, n, Unroll::kYes);
        guess.Store(solution);
      },
      x.width());
}

}  // namespace matlower::linalg
