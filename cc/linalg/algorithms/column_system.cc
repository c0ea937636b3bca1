// A small lone system, solved by column elimination.

#include <cstdint>
#include <memory>
#include <vector>

#include "cc/linalg/algorithms/column_elimination.h"
#include "cc/linalg/algorithms/system.h"
#include "cc/linalg/algorithms/triangular.h"
#include "cc/linalg/code/copy.h"
#include "cc/linalg/code/permute.h"

namespace matlower::linalg {
namespace {

class ColumnSystem : public System {
 public:
  ColumnSystem(const Matrix& a, const Uses& uses)
      : code_(a.code()),
        n_(a.rows()),
        // An inverse or a determinant is as well had from the transpose.
        is_transposed_(!a.is_transposed() && !uses.solves),
        is_augmented_(uses.right_sides && uses.right_sides.cols() == 1),
        goal_(uses.solves ? (is_augmented_ ? Goal::kUpper : Goal::kBothFactors)
                          : (uses.inverts ? Goal::kInverse : Goal::kUpper)),
        result_(
            (CanPermute(code_, n_) ? EliminateInRegisters : EliminateInMemory)(
                is_transposed_ ? a.Transposed() : a,
                is_augmented_ ? uses.right_sides : Matrix(), goal_)) {
    if (result_.held && goal_ == Goal::kBothFactors)
      Copy(result_.held, result_.columns);
  }

  const char* Method() const override {
    return goal_ == Goal::kInverse ? "Gauss-Jordan elimination by columns"
                                   : "pivoted elimination by columns";
  }

  Num CanInvert() const override { return result_.is_regular; }

  void Solve(const Matrix& b, const Matrix& x) const override {
    if (result_.held && is_augmented_) return SubstituteInRegisters(x);
    const Matrix all = InOrder(result_.columns.Transposed());
    const Matrix factors = all.Block(0, 0, {n_, n_});
    if (is_augmented_) {
      Copy(all.Block(0, n_, b.shape()), x);
    } else {
      const Matrix rows(code_, b.shape(), x.width(), Home::kMemory);
      Copy(b, rows);
      Copy(InOrder(rows), x);
      const auto multiplier = [&](Index i, Index j) { return -factors(i, j); };
      SolveLower(Matrix::Computed(code_, factors.shape(), 1, multiplier)
                     .Reading({factors}),
                 {}, x);
    }
    SolveUpper(factors, {result_.reciprocals}, x);
  }

  Matrix NewInverse() const override {
    if (goal_ != Goal::kInverse) return NewRightSides(code_, {n_, n_});
    const Matrix x(code_, {n_, n_}, result_.columns.width(), Home::kMemory);
    return is_transposed_ ? x : x.Transposed();
  }

  void Invert(const Matrix& x) const override {
    if (goal_ != Goal::kInverse)
      return Solve(Matrix::Identity(code_, x.shape(), x.width()), x);
    // Both the rows and the columns have to be put in order.
    const Matrix columns = is_transposed_ ? x : x.Transposed();
    const Matrix gathered =
        result_.held ? HeldInOrder(result_)
                     : InOrder(result_.columns.Transposed()).Transposed();
    const Matrix scales =
        Matrix::Row(code_, n_, Home::kRegisters, columns.width());
    Copy(result_.reciprocals, scales);
    code_.For(0, n_, UnrollIf(result_.order.needs_unrolling()), [&](Index j) {
      const Index column = code_.IndexOf(result_.order(j));
      Copy(gathered.Block(j, 0, {1, n_}).Reading({scales}),
           columns.Block(column, 0, {1, n_}), Part::kAll,
           [&](Index, Index row, Num strip) -> Num {
             return strip * scales.Strip(0, row);
           });
    });
  }

  Determinant FindDeterminant() const override {
    return MultiplyPivots(result_.pivots, IsOrderOdd(), code_.Truth(false));
  }

 private:
  Num IsOrderOdd() const {
    llvm::IRBuilderBase& builder = code_.builder();
    // A bit for each row that has given a pivot.
    llvm::Value* taken = builder.getInt64(0);
    llvm::Value* inversions = taken;
    for (int64_t k = 0; k < n_; ++k) {
      llvm::Value* row = code_.IndexOf(result_.order(k)).Emit(code_);
      inversions = builder.CreateAdd(
          inversions,
          builder.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop,
                                       builder.CreateLShr(taken, row)));
      taken =
          builder.CreateOr(taken, builder.CreateShl(builder.getInt64(1), row));
    }
    return {code_, builder.CreateTrunc(inversions, builder.getInt1Ty())};
  }

  // The rows that are done with gather junk, which is never read.
  void SubstituteInRegisters(const Matrix& x) const {
    llvm::SmallVector<Num, 2> rest = HeldColumn(result_, n_);
    for (int64_t k = n_ - 1; k >= 0; --k) {
      const Num element = Permute(rest, result_.lanes.Strip(k, 0));
      const Num reciprocal = result_.reciprocals(k);
      x.Set(k, 0, Lane(element, 0) * reciprocal);
      for (auto [strip, column] : llvm::zip_equal(rest, HeldColumn(result_, k)))
        strip = strip - Num(column * reciprocal) * element;
    }
  }

  // The rows of `matrix`, which is in memory, in the order of the pivots.
  Matrix InOrder(const Matrix& matrix) const {
    std::vector<Index> rows(n_);
    for (int64_t k = 0; k < n_; ++k) rows[k] = code_.IndexOf(result_.order(k));
    const auto strip = [=, this](Index row, Index col) {
      return matrix.Strip(row.is_known() ? rows[row.offset()]
                                         : code_.IndexOf(result_.order(row)),
                          col);
    };
    return Matrix::Computed(code_, matrix.shape(), matrix.width(), strip)
        .Reading({result_.order});
  }

  Code& code_;
  int64_t n_;
  bool is_transposed_;
  bool is_augmented_;
  Goal goal_;
  ColumnElimination result_;
};

}  // namespace

std::unique_ptr<System> EliminateByColumns(const Matrix& a, const Uses& uses) {
  return std::make_unique<ColumnSystem>(a, uses);
}

}  // namespace matlower::linalg
