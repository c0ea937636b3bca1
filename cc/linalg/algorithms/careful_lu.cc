#include "cc/linalg/algorithms/careful_lu.h"

#include <algorithm>
#include <cstdint>

#include "cc/linalg/algorithms/exchange.h"
#include "cc/linalg/algorithms/triangular.h"
#include "cc/linalg/code/copy.h"

namespace matlower::linalg {
namespace {

// In epsilons of the magnitudes that were summed into a pivot.
constexpr double kNoise = 4;

// The slow solve of a matrix in LAPACK's form. It is short code, and divides.
void SubstituteCarefully(const Lu& lu, const Matrix& x) {
  Code& code = x.code();
  const Unroll unroll =
      UnrollIf(x.needs_unrolling() || lu.factors.needs_unrolling());
  const auto substitute = [&](const Matrix& t, const Matrix& y, bool divides) {
    code.For(
        0, y.cols(), UnrollIf(y.needs_unrolling()),
        [&](Index col) {
          code.For(0, y.rows(), unroll, [&](Index i) {
            Var sum(y.Strip(i, col));
            code.For(0, i, unroll,
                     [&](Index k) { sum -= y.Strip(k, col) * t(i, k); });
            y.SetStrip(i, col, divides ? sum / t(i, i) : sum);
          });
        },
        y.width());
  };
  Permute(lu.rows, x);
  substitute(lu.factors, x, /*divides=*/false);
  substitute(lu.factors.RowsReversed().ColumnsReversed(), x.RowsReversed(),
             /*divides=*/true);
}

// The error in the term L(k, j) U(j, k) from the sums that made its factors.
// A factor counts as at worst all noise, so an exact zero is none.
Num InheritedNoise(const Matrix& factors, Index k, Index j, Unroll unroll) {
  Code& code = factors.code();
  const Limits limits = code.limits();
  const auto noise_of = [&](Index row, Index col) -> Num {
    Var sum(code.Real(0));
    code.For(0, j, unroll, [&](Index i) {
      sum += Abs(factors(row, i) * factors(i, col)) * limits.epsilon();
    });
    return sum;
  };
  const Num lower = Abs(factors(k, j));
  const Num upper = Abs(factors(j, k));
  const Num pivot = Max(Abs(factors(j, j)), limits.smallest_normal());
  const Num in_lower = Min(noise_of(k, j) / pivot, lower);
  return in_lower * upper + lower * Min(noise_of(j, k), upper);
}

}  // namespace

Lu FactorLuCarefully(const Matrix& a) {
  Code& code = a.code();
  const int64_t steps = std::min(a.rows(), a.cols());
  const bool is_tiny = std::max(a.rows(), a.cols()) <= 3;
  const Unroll unroll = UnrollIf(is_tiny);
  const int width = is_tiny ? 1 : code.WidthFor(a.cols());
  const Matrix work(code, a.shape(), width, RegistersIf(is_tiny));
  const Matrix rows = Matrix::Row(code, steps, RegistersIf(is_tiny));
  Copy(a.Afresh(), work);
  code.For(0, steps, unroll, [&](Index k) {
    Var row(code.RealOf(k));
    Var largest(Abs(work(k, k)));
    code.For(k + 1, a.rows(), unroll, [&](Index i) {
      const Num size = Abs(work(i, k));
      row = Select(size > largest, code.RealOf(i), row);
      largest = Max(size, largest);
    });
    rows.Set(k, row);
    ExchangeRows(work, k, row, k + 1);
    // Under a pivot of zero there are only zeros.
    const Num divisor = Select(largest == 0, 1, work(k, k));
    code.For(k + 1, a.rows(), unroll, [&](Index i) {
      const Num factor = work(i, k) / divisor;
      const auto update = [&](Index j) {
        return work.Strip(i, j) - work.Strip(k, j) * factor;
      };
      const Index own = k.RoundedDown(width);
      const Num kept =
          Select(code.ColumnIs(own, width, k), factor, work.Strip(i, own));
      work.SetStrip(i, own,
                    width == 1 ? kept
                               : Select(code.ColumnsFrom(own, width, k + 1),
                                        update(own), kept));
      code.For(
          own + width, a.cols(), unroll,
          [&](Index j) { work.SetStrip(i, j, update(j)); }, width);
    });
  });
  return {work, rows};
}

Num FirstZeroPivot(const Lu& lu, bool exact) {
  const Matrix& factors = lu.factors;
  if (exact) return FirstZeroOnDiagonal(factors);
  Code& code = factors.code();
  const Unroll unroll = UnrollIf(factors.needs_unrolling());
  Var first(code.Real(0));
  code.ForDown(0, factors.rows(), unroll, [&](Index k) {
    // The terms are scaled first, so that their sums can't overflow. Beside a
    // pivot that is noise, their total is as large as the element of A was.
    Var total(code.Real(0));
    Var magnitudes(code.Real(0));
    code.For(0, k, unroll, [&](Index j) {
      const Num term =
          factors(k, j) * factors(j, k) * (kNoise * code.limits().epsilon());
      total += term;
      magnitudes += Abs(term) + InheritedNoise(factors, k, j, unroll);
    });
    const Num size = Abs(factors(k, k));
    first = Select((size == 0) | (size < magnitudes + Abs(total)),
                   code.RealOf(k + 1), first);
  });
  return first;
}

Outcome SolveCarefully(const Matrix& a, const Matrix& b, bool exact) {
  Code& code = a.code();
  const Shape shape = b ? b.shape() : a.shape();
  const Lu lu = FactorLuCarefully(a);
  const bool is_tiny = lu.factors.needs_unrolling() && shape.cols <= 4;
  const Matrix x(code, shape, is_tiny ? 1 : code.WidthFor(shape.cols),
                 RegistersIf(is_tiny));
  Copy(b ? b.Afresh() : Matrix::Identity(code, shape, x.width()), x);
  SubstituteCarefully(lu, x);
  return {{x}, FirstZeroPivot(lu, exact)};
}

void Permute(const Matrix& rows, const Matrix& x, bool undoes,
             bool are_ordered) {
  Code& code = x.code();
  const Unroll unroll = UnrollIf(x.needs_unrolling() || rows.needs_unrolling());
  const auto exchange = [&](Index k) {
    ExchangeRows(x, k, rows(k), are_ordered ? k + 1 : 0);
  };
  undoes ? code.ForDown(0, rows.cols(), unroll, exchange)
         : code.For(0, rows.cols(), unroll, exchange);
}

}  // namespace matlower::linalg
