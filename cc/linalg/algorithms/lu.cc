#include "cc/linalg/algorithms/lu.h"

#include <algorithm>
#include <cstdint>

#include "cc/linalg/algorithms/careful_lu.h"
#include "cc/linalg/algorithms/triangular.h"
#include "cc/linalg/code/copy.h"
#include "llvm/Support/MathExtras.h"

namespace matlower::linalg {
namespace {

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

Outcome SolveCarefully(const Matrix& a, const Matrix& b, bool exact) {
  Code& code = a.code();
  const Lu lu = FactorLuCarefully(a);
  const bool is_tiny = lu.factors.needs_unrolling() && b.cols() <= 4;
  const Matrix x(code, b.shape(), is_tiny ? 1 : code.WidthFor(b.cols()),
                 RegistersIf(is_tiny));
  Copy(b, x);
  SubstituteCarefully(lu, x);
  return {{x}, FirstZeroPivot(lu, exact)};
}

// The product of the diagonal of `factors`, with the sign of the exchanges.
// Gives the determinant's three results.
Outcome MultiplyPivots(const Matrix& factors, const Matrix& rows, Num is_zero) {
  Code& code = factors.code();
  const Limits limits = code.limits();
  const double lowest = limits.smallest_normal();
  Var fraction(code.Real(1));
  Var exponent(code.Real(0));
  // Takes all of x's exponent that a normal number can. NaN passes through.
  const auto reduced = [&](Num x) -> Num {
    const Num power = PowerOfTwoBelow(Min(Max(Abs(x), lowest), 1 / lowest));
    exponent += LogOfPower(power);
    return x * ReciprocalOfPower(power);
  };
  // This many factors from eps to 4 stay in range.
  const bool is_long = factors.rows() > limits.max_exponent / limits.digits;
  code.For(0, factors.rows(), UnrollIf(factors.needs_unrolling()),
           [&](Index k) {
             const Num pivot = reduced(factors(k, k));
             fraction *= Select(rows(k) == code.RealOf(k), pivot, -pivot);
             if (is_long) fraction = reduced(fraction);
           });
  if (!is_long) fraction = reduced(fraction);
  // A NaN outweighs a zero.
  fraction = Select(is_zero & (fraction == fraction), 0, fraction);
  // Each half of the exponent is in range, or else the result is not.
  const auto clamped = [&](Num x) {
    return Min(Max(x, 1 - limits.max_exponent), limits.max_exponent);
  };
  const Num first = clamped(exponent);
  const Num value =
      fraction * TwoToThe(first) * TwoToThe(clamped(exponent - first));
  return {{Matrix::Scalar(value), Matrix::Scalar(fraction),
           Matrix::Scalar(exponent)},
          code.Real(0)};
}

// Makes `x` the identity with its rows exchanged as `rows` says.
void SetToPermutation(const Matrix& rows, const Matrix& x) {
  Code& code = x.code();
  const int width = x.width();
  const Matrix order(code, {x.rows(), 1}, 1,
                     RegistersIf(rows.needs_unrolling()));
  const Matrix numbers =
      Matrix::Row(code, x.cols(), RegistersIf(x.strips() <= 16), width);
  Update(order, [&](Index row, Index, Num) { return code.RealOf(row); });
  Copy(order.Transposed(), numbers);
  Permute(rows, order);
  const Unroll unroll =
      UnrollIf(x.needs_unrolling() || order.needs_unrolling());
  code.For(0, x.rows(), unroll, [&](Index row) {
    const Num one = order(row, 0);
    code.For(
        0, x.cols(), UnrollIf(numbers.needs_unrolling() || x.needs_unrolling()),
        [&](Index col) {
          x.SetStrip(row, col, Select(numbers.Strip(0, col) == one, 1, 0));
        },
        width);
  });
}

void Substitute(const Elimination& elimination, const Matrix& x) {
  SolveLower(elimination.work, {elimination.reciprocals}, x);
  SolveUpper(elimination.work, {}, x);
}

}  // namespace

System PrepareSystem(const Matrix& a, bool solves, bool inverts) {
  Code& code = a.code();
  System system{.is_regular = code.Truth(false)};
  if (a.rows() == 1) return system;
  if (a.rows() <= kMaxCofactorRows) {
    system.cofactors = ExpandByCofactors(a);
    return system;
  }
  // An inverse or a determinant is as well had from the transpose.
  system.is_transposed = a.is_transposed() && !solves;
  system.elimination =
      NewElimination(code, a.shape(), a.rows(), solves || inverts);
  Copy(system.is_transposed ? a.Transposed() : a, system.elimination->work);
  system.is_regular = Eliminate(*system.elimination);
  return system;
}

Outcome Solve(const System& system, const Operand& a, const Matrix& b,
              bool exact) {
  if (b.rows() == 1) return SolveCarefully(a(), b, exact);
  const Matrix x = NewRightSides(b.code(), b.shape());
  const auto fast = [&] {
    if (system.cofactors) return Solve(*system.cofactors, b, x);
    const Matrix permuted(b.code(), b.shape(), x.width(), Home::kMemory);
    const bool by_address = x.needs_unrolling() && !b.code().is_group();
    Copy(b, by_address ? permuted : x);
    Permute(system.elimination->rows, by_address ? permuted : x);
    if (by_address) Copy(permuted, x);
    Substitute(*system.elimination, x);
  };
  return {
      {x},
      WithFallback(
          system.cofactors ? system.cofactors->can_refine : system.is_regular,
          {x}, fast, [&] { return SolveCarefully(a(), b, exact); })};
}

Outcome Solve(const Matrix& a, const Matrix& b, bool exact) {
  Code& code = a.code();
  const int64_t n = a.rows();
  if (n <= kMaxCofactorRows) {
    return Solve(
        PrepareSystem(a, /*solves=*/true, /*inverts=*/false), [&] { return a; },
        b, exact);
  }
  // B is eliminated beside A. One column can share A's last strip.
  const int64_t beside =
      b.cols() == 1
          ? n
          : static_cast<int64_t>(llvm::alignTo(n, code.WidthFor(n + b.cols())));
  const Elimination elimination =
      NewElimination(code, {n, beside + b.cols()}, n, /*keeps_lower=*/false);
  const Matrix& work = elimination.work;
  const Matrix right = work.Block(0, beside, b.shape());
  const int width = work.width();
  if (beside % width == 0) {
    Copy(a, work.Block(0, 0, a.shape()));
    Copy(b, right);
  } else {
    Matrix column = b;
    if (b.needs_unrolling())
      Copy(b, column = Matrix(code, b.shape(), 1, Home::kMemory));
    Copy(a, work.Block(0, 0, a.shape()), Part::kAll,
         [&](Index row, Index col, Num strip) {
           return Select(code.ColumnIs(col, width, n), column(row, 0), strip);
         });
  }
  const Num is_regular = Eliminate(elimination);
  const Matrix x = NewRightSides(code, b.shape());
  const auto fast = [&] {
    Copy(b.cols() == 1 ? right.Elements() : right, x);
    SolveUpper(work.Block(0, 0, a.shape()), {}, x);
  };
  return {{x}, WithFallback(is_regular, {x}, fast, [&] {
            return SolveCarefully(a, b, exact);
          })};
}

Outcome Invert(const System& system, const Operand& a, Code& code, int64_t n,
               bool exact) {
  const Matrix identity = Matrix::Identity(code, {n, n}, 1);
  if (n == 1) return SolveCarefully(a(), identity, exact);
  const Matrix x = system.cofactors ? Matrix(code, {n, n}, 1, Home::kRegisters)
                                    : NewRightSides(code, {n, n});
  const auto fast = [&] {
    if (system.cofactors) return Invert(*system.cofactors, x);
    SetToPermutation(system.elimination->rows, x);
    Substitute(*system.elimination, x);
  };
  const auto careful = [&] {
    Outcome outcome = SolveCarefully(
        a(), Matrix::Identity(code, {n, n}, n <= 3 ? 1 : code.WidthFor(n)),
        exact);
    if (system.is_transposed)
      outcome.results[0] = outcome.results[0].Transposed();
    return outcome;
  };
  const Num status = WithFallback(
      system.cofactors ? system.cofactors->is_accurate : system.is_regular, {x},
      fast, careful);
  return {{system.is_transposed ? x.Transposed() : x}, status};
}

Outcome Determinant(const System& system, const Operand& a, bool exact) {
  Code& code = *system.is_regular.code();
  Outcome outcome{.status = code.Real(0)};
  for (int i = 0; i < 3; ++i)
    outcome.results.push_back(Matrix::Row(code, 1, Home::kRegisters));
  const auto fast = [&] {
    if (system.cofactors) {
      outcome.results[0].Set(0, system.cofactors->determinant);
      outcome.results[1].Set(0, system.cofactors->determinant);
    } else if (system.elimination) {
      const Outcome product =
          MultiplyPivots(system.elimination->work, system.elimination->rows,
                         code.Truth(false));
      for (int i = 0; i < 3; ++i) Copy(product.results[i], outcome.results[i]);
    }
  };
  WithFallback(
      system.cofactors ? system.cofactors->is_accurate : system.is_regular,
      outcome.results, fast, [&] {
        const Lu lu = FactorLuCarefully(a());
        return MultiplyPivots(lu.factors, lu.rows,
                              FirstZeroPivot(lu, exact) > 0);
      });
  return outcome;
}

Outcome FactorLu(const Matrix& a) {
  Code& code = a.code();
  const auto careful = [&] {
    const Lu lu = FactorLuCarefully(a);
    return Outcome{{lu.factors, lu.rows}, FirstZeroPivot(lu, /*exact=*/true)};
  };
  // A NaN in a matrix that is not square need not reach a pivot.
  if (a.rows() <= 3 || a.rows() != a.cols()) return careful();
  const Elimination elimination =
      NewElimination(code, a.shape(), a.rows(), /*keeps_lower=*/true);
  const Matrix& work = elimination.work;
  Copy(a, work);
  const auto move_pivots = [&] {
    const int width = work.width();
    const Matrix reciprocals =
        Matrix::Row(code, a.rows(), RegistersIf(work.needs_unrolling()), width);
    const Matrix pivots =
        Matrix::Row(code, a.rows(), RegistersIf(work.needs_unrolling()));
    Copy(elimination.reciprocals, reciprocals);
    Update(pivots, [&](Index, Index k, Num) { return work(k, k); });
    Update(work, [&](Index row, Index col, Num strip) -> Num {
      const Num below =
          Select(code.ColumnIs(col, width, row), 1, reciprocals.Strip(0, col));
      return strip *
             Select(code.ColumnsFrom(col, width, row + 1), pivots(row), below);
    });
  };
  return {{work, elimination.rows},
          WithFallback(Eliminate(elimination), {work, elimination.rows},
                       move_pivots, careful)};
}

Outcome SolveLu(const Matrix& lu, const Matrix& pivots, const Matrix& b,
                bool transposed) {
  Code& code = b.code();
  const int64_t n = b.rows();
  const Matrix rows = Matrix::Row(code, n, RegistersIf(n <= 16));
  Copy(pivots, rows, Part::kAll, [&](Index, Index k, Num row) {
    return Select((row >= 0) & (row < n), row, code.RealOf(k));
  });
  const Matrix x = NewRightSides(code, b.shape());
  const Matrix permuted =
      x.needs_unrolling() && n > 3 && !code.is_group()
          ? Matrix(code, b.shape(), x.width(), Home::kMemory)
          : x;
  const auto copy_unless_same = [](const Matrix& from, const Matrix& to) {
    if (&from.storage() != &to.storage()) Copy(from, to);
  };
  const Diagonal diagonal = DiagonalOf(lu, x);
  if (transposed) {
    Copy(b, x);
    SolveLower(lu.Transposed(), diagonal, x);
    SolveUpper(lu.Transposed(), {}, x);
    copy_unless_same(x, permuted);
    Permute(rows, permuted, /*undoes=*/true, /*are_ordered=*/false);
    return {{permuted}, FirstZeroOnDiagonal(lu)};
  }
  Copy(b, permuted);
  Permute(rows, permuted, /*undoes=*/false, /*are_ordered=*/false);
  copy_unless_same(permuted, x);
  SolveLower(lu, {}, x);
  SolveUpper(lu, diagonal, x);
  return {{x}, FirstZeroOnDiagonal(lu)};
}

}  // namespace matlower::linalg
