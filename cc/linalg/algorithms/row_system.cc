// A system that is solved by elimination with exchanges of rows. That suits
// groups, and lone matrices that are large enough for blocks.

#include <cstdint>
#include <memory>

#include "cc/linalg/algorithms/careful_lu.h"
#include "cc/linalg/algorithms/elimination.h"
#include "cc/linalg/algorithms/system.h"
#include "cc/linalg/algorithms/triangular.h"
#include "cc/linalg/code/copy.h"
#include "llvm/Support/MathExtras.h"

namespace matlower::linalg {
namespace {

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

class RowSystem : public System {
 public:
  RowSystem(const Matrix& a, const Uses& uses)
      : code_(a.code()),
        n_(a.rows()),
        // An inverse or a determinant is as well had from the transpose.
        is_transposed_(a.is_transposed() && !uses.solves) {
    if (uses.right_sides) {
      Augment(a, uses.right_sides);
    } else {
      elimination_ =
          NewElimination(code_, a.shape(), n_, uses.solves || uses.inverts);
      Copy(is_transposed_ ? a.Transposed() : a, elimination_.work);
    }
    is_regular_ = Eliminate(elimination_);
  }

  const char* Method() const override { return "pivoted elimination by rows"; }

  Num CanInvert() const override { return is_regular_; }

  void Solve(const Matrix& b, const Matrix& x) const override {
    if (eliminated_) {
      Copy(eliminated_, x);
      return SolveUpper(Factors(), {}, x);
    }
    Copy(b, x);
    Permute(elimination_.rows, x);
    Substitute(x);
  }

  Matrix NewInverse() const override {
    const Matrix x = NewRightSides(code_, {n_, n_});
    return is_transposed_ ? x.Transposed() : x;
  }

  void Invert(const Matrix& inverse) const override {
    const Matrix x = is_transposed_ ? inverse.Transposed() : inverse;
    SetToPermutation(elimination_.rows, x);
    Substitute(x);
  }

  Determinant FindDeterminant() const override {
    return MultiplyDiagonal(Factors(), elimination_.rows, code_.Truth(false));
  }

 private:
  Matrix Factors() const { return elimination_.work.Block(0, 0, {n_, n_}); }

  // Puts B beside A, to be eliminated with it.
  void Augment(const Matrix& a, const Matrix& b) {
    const auto beside =
        static_cast<int64_t>(llvm::alignTo(n_, code_.WidthFor(n_ + b.cols())));
    elimination_ = NewElimination(code_, {n_, beside + b.cols()}, n_,
                                  /*keeps_lower=*/false);
    eliminated_ = elimination_.work.Block(0, beside, b.shape());
    Copy(a, Factors());
    Copy(b, eliminated_);
    if (b.cols() == 1) eliminated_ = eliminated_.Elements();
  }

  void Substitute(const Matrix& x) const {
    SolveLower(Factors(), {elimination_.reciprocals}, x);
    SolveUpper(Factors(), {}, x);
  }

  Code& code_;
  int64_t n_;
  bool is_transposed_;
  Elimination elimination_;
  // The right-hand sides, if they were eliminated with A.
  Matrix eliminated_;
  Num is_regular_;
};

}  // namespace

std::unique_ptr<System> EliminateByRows(const Matrix& a, const Uses& uses) {
  return std::make_unique<RowSystem>(a, uses);
}

}  // namespace matlower::linalg
