#include "cc/linalg/algorithms/lu.h"

#include <cstdint>
#include <memory>

#include "cc/linalg/algorithms/careful_lu.h"
#include "cc/linalg/algorithms/column_elimination.h"
#include "cc/linalg/algorithms/elimination.h"
#include "cc/linalg/algorithms/triangular.h"
#include "cc/linalg/code/copy.h"
#include "cc/linalg/code/permute.h"

namespace matlower::linalg {
namespace {

Outcome AsOutcome(const Determinant& determinant) {
  return {
      {Matrix::Scalar(determinant.value), Matrix::Scalar(determinant.fraction),
       Matrix::Scalar(determinant.exponent)},
      determinant.value.code()->Real(0)};
}

Outcome FactorLuInRegisters(const Matrix& a,
                            llvm::function_ref<Outcome()> careful) {
  Code& code = a.code();
  const ColumnElimination elimination =
      EliminateInRegisters(a, {}, Goal::kLapackFactors);
  const int width = elimination.held.width();
  const Matrix columns(code, a.shape(), width, Home::kRegisters);
  const auto restore_signs = [&] {
    Copy(HeldInOrder(elimination), columns, Part::kAll,
         [&](Index col, Index row, Num strip) {
           return Select(code.ColumnsFrom(row, width, col + 1), -strip, strip);
         });
  };
  const llvm::SmallVector<Matrix, 4> results{columns.Transposed(),
                                             elimination.exchanges};
  return {results, WithFallback(elimination.is_regular, results, restore_signs,
                                careful)};
}

}  // namespace

std::unique_ptr<System> PrepareSystem(const Matrix& a, const Uses& uses) {
  if (a.rows() == 1) return nullptr;
  if (a.rows() <= kMaxCofactorRows) return ExpandByCofactors(a, uses);
  if (!a.code().is_group() && a.rows() <= 24 &&
      2 * llvm::divideCeilSigned(a.rows(), a.code().WidthFor(a.rows())) + 6 <=
          a.code().registers())
    return EliminateByColumns(a, uses);
  return EliminateByRows(a, uses);
}

Outcome Solve(const System* system, const Operand& a, const Matrix& b,
              bool exact, Matrix x) {
  const auto careful = [&] { return SolveCarefully(a(), b, exact); };
  if (system == nullptr) return careful();
  if (!x) x = NewRightSides(b.code(), b.shape());
  return {{x},
          WithFallback(
              system->CanSolve(), {x}, [&] { system->Solve(b, x); }, careful)};
}

Outcome Invert(const System* system, const Operand& a, bool exact, Matrix x) {
  const auto careful = [&] { return SolveCarefully(a(), {}, exact); };
  if (system == nullptr) return careful();
  if (!x) x = system->NewInverse();
  return {{x},
          WithFallback(
              system->CanInvert(), {x}, [&] { system->Invert(x); }, careful)};
}

Outcome FindDeterminant(const System* system, const Operand& a, bool exact) {
  const auto careful = [&] {
    const Lu lu = FactorLuCarefully(a());
    return AsOutcome(
        MultiplyDiagonal(lu.factors, lu.rows, FirstZeroPivot(lu, exact) > 0));
  };
  if (system == nullptr) return careful();
  Code& code = *system->CanInvert().code();
  Outcome outcome{.status = code.Real(0)};
  for (int i = 0; i < 3; ++i)
    outcome.results.push_back(Matrix::Row(code, 1, Home::kRegisters));
  const auto fast = [&] {
    const Outcome found = AsOutcome(system->FindDeterminant());
    for (const auto [from, to] :
         llvm::zip_equal(found.results, outcome.results))
      Copy(from, to);
  };
  WithFallback(system->CanInvert(), outcome.results, fast, careful);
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
  if (CanPermute(code, a.rows())) return FactorLuInRegisters(a, careful);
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
