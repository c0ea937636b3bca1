#include "cc/linalg/algorithms/unpivoted.h"

#include <cstdint>

#include "cc/linalg/algorithms/system.h"
#include "cc/linalg/algorithms/triangular.h"
#include "cc/linalg/code/copy.h"

namespace matlower::linalg {
namespace {

// An element of the factors, squared and divided by its pivot, may be this many
// times A's diagonal element. In a positive definite matrix it is under 1. No
// term of L U then exceeds twice the largest element of A, as with pivoting.
constexpr double kMostShare = 2;

// Whether each 2x2 block on the diagonal is dominated by its own. That is
// seldom so by chance, and the branch on it is easy to predict.
Num LooksDominant(const Matrix& a) {
  Num least = a(0, 0);
  for (int64_t i = 0; i + 1 < a.rows(); ++i) {
    const Num cross = Abs(a(i, i + 1) * a(i + 1, i));
    least = Min(a(i, i) * a(i + 1, i + 1) - cross, least);
  }
  return least > 0;
}

// In Crout's form: L has the pivots, and U a unit diagonal.
struct Factors {
  Matrix both;
  // A row vector.
  Matrix reciprocals;
  // Whether all is finite and small, and no pivot is near rounding noise.
  Num is_stable;
};

Factors Factor(const Matrix& a) {
  Code& code = a.code();
  const int n = static_cast<int>(a.rows());
  const int width = code.WidthFor(n);
  const double least = code.limits().safe_root();
  const Matrix work(code, a.shape(), width, Home::kRegisters);
  const Matrix both(code, a.shape(), width, Home::kMemory);
  const Matrix reciprocals = Matrix::Row(code, n, Home::kRegisters);
  // The checks take strips: of A's diagonal, of the reciprocals so far, and of
  // the sum of the shares of each column of U.
  const Matrix diagonal = Matrix::Row(code, n, Home::kRegisters, width);
  const Matrix weights = Matrix::Row(code, n, Home::kRegisters, width);
  const Matrix shares = Matrix::Row(code, n, Home::kRegisters, width);
  const auto set_lane = [&](const Matrix& row, int k, Num value) {
    const int j = k & -width;
    row.SetStrip(0, j,
                 Select(code.ColumnIs(j, width, k), value, row.Strip(0, j)));
  };
  Copy(a, work);
  Update(diagonal, [](Index, Index, Num) { return 1; });
  for (int k = 0; k < n; ++k) set_lane(diagonal, k, work.Strip(k, k & -width));

  Num is_stable = code.Truth(true, width);
  Num pivot = a(0, 0);
  for (int k = 0; k < n; ++k) {
    // Zeros are kept out of the division, as a program may trap on that.
    const Num reciprocal = 1 / Max(pivot, least);
    // One FMA is all that stands between two divisions.
    if (k + 1 < n) {
      const Num cross = work(k + 1, k) * work(k, k + 1);
      pivot = work(k + 1, k + 1) - cross * reciprocal;
    }
    llvm::SmallVector<Num> multipliers(n);
    for (int i = k + 1; i < n; ++i) multipliers[i] = work(i, k);
    for (int j = 0; j < n; j += width) {
      const Num strip = work.Strip(k, j);
      const Num is_upper = code.ColumnsFrom(j, width, k + 1);
      const Num scaled = Select(is_upper, strip, 0) * reciprocal;
      both.SetStrip(k, j, Select(is_upper, scaled, strip));
      if (j < k) {
        const Num share = Num(strip * weights.Strip(0, j)) * strip;
        is_stable = is_stable & (share < a(k, k) * kMostShare);
      }
      if (k + 1 == n) continue;
      shares.SetStrip(0, j, shares.Strip(0, j) + strip * scaled);
      for (int i = k + 1; i < n; ++i)
        work.SetStrip(i, j, work.Strip(i, j) - scaled * multipliers[i]);
    }
    reciprocals.Set(k, reciprocal);
    set_lane(weights, k, reciprocal);
  }
  for (int j = 0; j < n; j += width) {
    const Num size = diagonal.Strip(0, j);
    const Num weight = weights.Strip(0, j);
    is_stable = is_stable & (shares.Strip(0, j) < size * kMostShare) &
                (size * weight < MostGrowth(code)) &
                (Max(weight, size) < 1 / least);
  }
  return {both, reciprocals, AllOf(is_stable)};
}

}  // namespace

bool MayGoUnpivoted(const Matrix& a) {
  const int64_t n = a.rows();
  return !a.code().is_group() && n > kMaxCofactorRows && n <= 16 &&
         n * n * n <= 1024 * a.code().WidthFor(n);
}

Outcome SolveUnpivoted(const Matrix& a, const Matrix& b,
                       llvm::function_ref<Num(const Matrix&)> pivoted) {
  Code& code = a.code();
  // What is factorised is the matrix as it lies. An inverse is as well had from
  // the transpose, and then lies the same way.
  const bool is_turned = a.is_transposed();
  const Matrix x =
      b ? NewRightSides(code, b.shape())
        : Matrix(code, a.shape(), code.WidthFor(a.rows()), Home::kMemory);
  const Matrix result = is_turned && !b ? x.Transposed() : x;
  Var is_done(code.Truth(false));
  code.If(LooksDominant(a), Odds::kEven, [&] {
    const Factors factors = Factor(is_turned ? a.Transposed() : a);
    code.If(!factors.is_stable, Odds::kRare, nullptr, [&] {
      Copy(b ? b : Matrix::Identity(code, x.shape(), x.width()), x);
      const Diagonal pivots{factors.reciprocals};
      if (is_turned && b) {
        SolveLower(factors.both.Transposed(), {}, x);
        SolveUpper(factors.both.Transposed(), pivots, x);
      } else {
        SolveLower(factors.both, pivots, x);
        SolveUpper(factors.both, {}, x);
      }
      is_done = code.Truth(true);
    });
  });
  Var status(code.Real(0));
  code.If(!is_done, Odds::kEven, [&] { status = pivoted(result); });
  return {{result}, status};
}

}  // namespace matlower::linalg
