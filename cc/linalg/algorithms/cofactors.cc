// Systems of up to four rows, by cofactors.
//
// These have one division and no pivot, but a cofactor's error is about eps
// times the norms of the other columns, however much it cancels. So each result
// is compared with Hadamard's bound, the product of all the columns' norms. No
// test depends on the columns' scales.

#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "cc/linalg/algorithms/system.h"
#include "cc/linalg/algorithms/tile.h"
#include "cc/linalg/code/copy.h"
#include "llvm/ADT/bit.h"

namespace matlower::linalg {
namespace {

// Determinants of square parts of a matrix, each computed once.
class Minors {
 public:
  explicit Minors(const Matrix& a) : a_(a) {}

  // `rows` and `cols` are sets of bits. The sign costs nothing at first sight.
  Num Of(unsigned rows, unsigned cols, bool negated = false) {
    if (rows == 0) return a_.code().Real(1);
    if (const auto found = known_.find({rows, cols}); found != known_.end())
      return found->second.second == negated ? found->second.first
                                             : -found->second.first;
    // Expanding along the row whose partner is missing leaves one of the two
    // pairs of rows, so that the smallest minors are shared.
    const int row = rows == 0b0111 || rows == 0b1011 ? llvm::bit_width(rows) - 1
                                                     : llvm::countr_zero(rows);
    bool subtracts =
        negated != (llvm::popcount(rows & ((1U << row) - 1)) % 2 != 0);
    Num sum = a_.code().Real(0);
    for (int col = 0; col < a_.cols(); ++col) {
      if ((cols >> col & 1) == 0) continue;
      const Product term =
          a_(row, col) * Of(rows ^ 1U << row, cols ^ 1U << col);
      sum = subtracts ? sum - term : sum + term;
      subtracts = !subtracts;
    }
    known_[{rows, cols}] = {sum, negated};
    return sum;
  }

 private:
  const Matrix& a_;
  std::map<std::pair<unsigned, unsigned>, std::pair<Num, bool>> known_;
};

// Writes the cofactors of `a` to `cofactors`, and returns the determinant.
Num ExpandElements(const Matrix& a, const Matrix& cofactors) {
  Minors minors(a);
  const unsigned all = (1U << a.rows()) - 1;
  Num determinant = a.code().Real(0);
  for (int i = 0; i < a.rows(); ++i) {
    for (int j = 0; j < a.rows(); ++j) {
      cofactors.Set(i, j,
                    minors.Of(all ^ 1U << i, all ^ 1U << j, (i + j) % 2 != 0));
      if (i == 0) determinant = determinant + a(0, j) * cofactors(0, j);
    }
  }
  return determinant;
}

// The same for four rows of one strip each. Lane j of a row's cofactors is the
// determinant of the other rows in columns j^1, j^2 and j^3. That order is an
// even permutation, so no lane needs a sign of its own.
Num ExpandStrips(const Matrix& a, const Matrix& cofactors) {
  using Turns = std::array<Num, 3>;
  const auto turns_of = [&](int row) -> Turns {
    const Num strip = a.Strip(row, 0);
    const Num halves = Shuffle(strip, strip, {2, 3, 0, 1});
    const Num pairs = Shuffle(strip, strip, {1, 0, 3, 2});
    return {pairs, halves, Shuffle(halves, halves, {1, 0, 3, 2})};
  };
  const std::array<Turns, 4> rows{turns_of(0), turns_of(1), turns_of(2),
                                  turns_of(3)};
  for (const int pair : {0, 2}) {
    const Turns& c = rows[2 - pair];
    const Turns& d = rows[3 - pair];
    const Turns minors{c[1] * d[2] - c[2] * d[1], c[2] * d[0] - c[0] * d[2],
                       c[0] * d[1] - c[1] * d[0]};
    for (const int i : {0, 1}) {
      const Turns& b = rows[pair + 1 - i];
      Num sum = 0;
      for (int k = 0; k < 3; ++k)
        sum = i == 0 ? sum + b[k] * minors[k] : sum - b[k] * minors[k];
      cofactors.SetStrip(pair + i, 0, sum);
    }
  }
  return SumOf(a.Strip(0, 0) * cofactors.Strip(0, 0));
}

// Sizes are squares, since those take one FMA, or else magnitudes.
class Measure {
 public:
  explicit Measure(bool squares) : power_(squares ? 2 : 1) {}

  bool squares() const { return power_ == 2; }
  Product operator()(Num x, Num weight = 1) const {
    return squares() ? Num(x * weight) * x : Abs(x) * weight;
  }
  // The size of 2^exponent.
  double OfPower(int exponent) const {
    return Limits::Power(power_ * exponent);
  }

 private:
  int power_;
};

class CofactorSystem : public System {
 public:
  CofactorSystem(const Matrix& a, const Uses& uses)
      : code_(a.code()),
        // Floats lack the range, and three lone rows keep the multipliers busy.
        size_(code_.is_double() && (code_.is_group() || a.rows() != 3)),
        n_(static_cast<int>(a.rows())),
        width_(n_ == 4 && code_.WidthFor(4) == 4 ? 4 : 1),
        // Rows give the inverse's columns, which then lie as those of `a` do.
        is_transposed_(width_ > 1 && !a.is_transposed() && !uses.solves),
        rows_(NewSquare()),
        cofactors_(NewSquare()),
        norms_(Matrix::Row(code_, n_, Home::kRegisters, width_)) {
    Copy(is_transposed_ ? a.Transposed() : a, rows_);
    n_ == 2 ? ExpandPair() : Expand(/*may_invert=*/!uses.right_sides);
  }

  const char* Method() const override { return "cofactors"; }

  Num CanInvert() const override { return can_invert_; }
  Num CanSolve() const override { return can_solve_; }

  void Solve(const Matrix& b, const Matrix& x) const override {
    if (width_ > 1 && x.cols() == 1) return SolveAsRow(b, x);
    Copy(b, x);
    code_.For(
        0, x.cols(), UnrollIf(x.needs_unrolling()),
        [&](Index col) { SolveStrip(x, col); }, x.width());
  }

  Matrix NewInverse() const override {
    return is_transposed_ ? NewSquare() : NewSquare().Transposed();
  }

  void Invert(const Matrix& x) const override {
    const Num reciprocal = 1 / determinant_;
    Copy(cofactors_, is_transposed_ ? x : x.Transposed(), Part::kAll,
         [&](Index, Index, Num strip) -> Num { return strip * reciprocal; });
  }

  Determinant FindDeterminant() const override {
    return {determinant_, determinant_, code_.Real(0)};
  }

 private:
  Matrix NewSquare() const {
    return {code_, {n_, n_}, width_, Home::kRegisters};
  }

  // Two rows have exact cofactors, so only the determinant can cancel. While it
  // cancels little, Cramer's rule is backward stable element by element.
  void ExpandPair() {
    const Num main = rows_(0, 0) * rows_(1, 1);
    const Num cross = rows_(0, 1) * rows_(1, 0);
    ExpandElements(rows_, cofactors_);
    determinant_ = main - cross;
    const Num terms = Abs(main) + Abs(cross);
    const Limits limits = code_.limits();
    can_solve_ = Abs(determinant_) > terms * (1.0 / 32) + limits.safe_square();
    can_invert_ = Abs(determinant_) >
                  terms * (64 * limits.epsilon()) + limits.safe_square();
  }

  // The sizes of a strip of columns of `matrix`, added to `floor`.
  Num ColumnSizes(const Matrix& matrix, int col, double floor) const {
    Num sum = code_.Real(floor);
    for (int row = 0; row < n_; ++row)
      sum = sum + size_(matrix.Strip(row, col));
    return sum;
  }

  void Expand(bool may_invert) {
    const Limits limits = code_.limits();
    bound_ = code_.Real(1);
    for (int col = 0; col < n_; col += width_) {
      // With this floor, neither the bound nor a cofactor that matters
      // underflows.
      const Num norm = ColumnSizes(
          rows_, col,
          Limits::Power((limits.digits - limits.max_exponent) / n_));
      norms_.SetStrip(0, col, norm);
      bound_ = bound_ * ProductOf(norm);
    }
    determinant_ = width_ == 1 ? ExpandElements(rows_, cofactors_)
                               : ExpandStrips(rows_, cofactors_);
    const auto ratio_exceeds = [&](int exponent) {
      return size_(determinant_) > bound_ * size_.OfPower(exponent);
    };
    // Down to here, one step of refinement squares a solve's error to below
    // eps.
    can_solve_ = ratio_exceeds(2 - limits.digits / 2);
    if (!may_invert) return;
    // The inverse is accurate if some cofactors have not cancelled much. A
    // large determinant is a quick proof of that.
    Var can_invert(ratio_exceeds(-8));
    code_.If(code_.Any(!can_invert), Odds::kRare, [&] {
      Num largest = code_.Real(0);
      for (int col = 0; col < n_; col += width_)
        largest = Max(ColumnSizes(cofactors_, col, 0) * norms_.Strip(0, col),
                      largest);
      can_invert = can_invert |
                   (can_solve_ & (MaxOf(largest) > bound_ * Cancellation()));
    });
    can_invert_ = can_invert;
  }

  // A result's size may be this much less than that of its terms.
  double Cancellation() const { return size_.OfPower(-1 - n_); }

  // Whether a product with the adjugate, of size `reached`, has neither
  // cancelled nor left the type's range. Cramer's rule is then backward stable.
  Num IsStable(Num reached, Num given) const {
    const Num is_large = reached > given * (bound_ * Cancellation());
    // A square of the right-hand side overflows before the product does.
    return size_.squares() ? is_large
                           : is_large & (reached < code_.limits().largest());
  }
  double LeastRightSide() const {
    return size_.OfPower(std::ilogb(code_.limits().safe_root()));
  }

  // One right-hand side fills a strip as a row.
  void SolveAsRow(const Matrix& b, const Matrix& x) const {
    const Matrix given = Matrix::Row(code_, n_, Home::kRegisters, width_);
    const Matrix row = Matrix::Row(code_, n_, Home::kRegisters, width_);
    Copy(b.Transposed(), given);
    const Num product =
        cofactors_.Strip(0, 0) * b(0, 0) + cofactors_.Strip(1, 0) * b(1, 0) +
        (cofactors_.Strip(2, 0) * b(2, 0) + cofactors_.Strip(3, 0) * b(3, 0));
    row.SetStrip(0, 0, product / determinant_);
    Copy(row.Transposed(), x);
    const Num is_stable =
        IsStable(SumOf(size_(product, norms_.Strip(0, 0))),
                 SumOf(size_(given.Strip(0, 0)) + LeastRightSide()));
    code_.If(!is_stable, Odds::kRare,
             [&] { Copy(SolveWithInverse(given.Transposed()), x); });
  }

  // Overwrites one strip of right-hand sides.
  void SolveStrip(const Matrix& x, Index col) const {
    const Matrix solution = x.Block(0, col, {n_, x.width()});
    const Matrix given(code_, solution.shape(), x.width(), Home::kRegisters);
    Copy(solution, given);
    if (n_ == 2) return SolvePair(given, solution);
    const Matrix product = Multiply(cofactors_.Transposed(), given);
    const Num reciprocal = 1 / determinant_;
    Num reached = code_.Real(0);
    for (int i = 0; i < n_; ++i) {
      solution.SetStrip(i, 0, product.Strip(i, 0) * reciprocal);
      reached = reached + size_(product.Strip(i, 0), norms_(i));
    }
    const Num is_padding = code_.ColumnsFrom(col, x.width(), x.cols());
    const Num is_stable =
        AllOf(IsStable(reached, ColumnSizes(given, 0, LeastRightSide())) |
              is_padding);
    code_.If(code_.Any(!is_stable), Odds::kRare, [&] {
      Copy(SolveWithInverse(given), solution, Part::kAll,
           [&](Index i, Index, Num strip) {
             return code_.is_group() ? Select(is_stable, solution(i, 0), strip)
                                     : strip;
           });
    });
  }

  // Both rows take the same operations, which LLVM can then pair.
  void SolvePair(const Matrix& b, const Matrix& x) const {
    const Num reciprocal = 1 / determinant_;
    for (const int i : {0, 1}) {
      const Num own = rows_(1 - i, 1 - i) * reciprocal;
      const Num other = rows_(i, 1 - i) * reciprocal;
      x.SetStrip(i, 0, b.Strip(i, 0) * own - b.Strip(1 - i, 0) * other);
    }
  }

  // `right` is one strip wide.
  Matrix Multiply(const Matrix& left, const Matrix& right,
                  const Matrix& addend = {}) const {
    Matrix result(code_, right.shape(), right.width(), Home::kRegisters);
    MultiplyAdd(left, right, addend ? addend : result, result);
    return result;
  }

  // With a step of refinement.
  Matrix SolveWithInverse(const Matrix& b) const {
    const Matrix inverse = NewInverse();
    Invert(inverse);
    const Matrix guess = Multiply(inverse, b);
    const Matrix residual(code_, b.shape(), b.width(), Home::kRegisters);
    Tile tile(b, 0, 0, {n_, 1});
    tile.Subtract(rows_, guess, 0, n_, Unroll::kYes);
    tile.Store(residual);
    return Multiply(inverse, residual, guess);
  }

  Code& code_;
  Measure size_;
  int n_;
  int width_;
  bool is_transposed_;
  // Of A, or else of its transpose.
  Matrix rows_;
  Matrix cofactors_;
  // The sizes of the columns, and their product.
  Matrix norms_;
  Num bound_;
  Num determinant_;
  Num can_invert_;
  Num can_solve_;
};

}  // namespace

std::unique_ptr<System> ExpandByCofactors(const Matrix& a, const Uses& uses) {
  return std::make_unique<CofactorSystem>(a, uses);
}

}  // namespace matlower::linalg
