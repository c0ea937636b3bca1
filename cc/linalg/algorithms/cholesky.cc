#include "cc/linalg/algorithms/cholesky.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "cc/linalg/algorithms/fallback.h"
#include "cc/linalg/algorithms/tile.h"
#include "cc/linalg/algorithms/triangular.h"
#include "cc/linalg/code/copy.h"
#include "llvm/Support/MathExtras.h"

namespace matlower::linalg {
namespace {

// A pivot under this many epsilons of its diagonal element may be noise.
constexpr double kDoubtfulPivot = 64;

struct Schedule {
  int width;
  // The rows that are factorised in straight code.
  int block;
  // Of U.
  Home home;
};

Schedule ScheduleFor(const Code& code, int64_t n) {
  // Lanes would add more to the chain than they save in a small matrix.
  const bool is_small = n <= (code.is_group() ? 6 : 9);
  const int width = is_small ? 1 : code.WidthFor(n);
  const bool is_one_block = is_small || n * n * n <= 1024 * width;
  return {.width = width,
          .block = is_one_block ? static_cast<int>(n) : std::max(4, width),
          .home = RegistersIf(is_small)};
}

// Row by row, each from the rows above it. `scaled` holds D U, and starts as A.
class Factoriser {
 public:
  Factoriser(const Matrix& a, const Schedule& schedule)
      : code_(a.code()),
        n_(a.rows()),
        width_(schedule.width),
        block_(schedule.block),
        scaled_(code_, a.shape(), width_, RegistersIf(block_ == n_)),
        factors_{
            .unit = {code_, a.shape(), width_, schedule.home},
            .pivots = Matrix::Row(code_, n_, RegistersIf(block_ == n_)),
            .reciprocals = Matrix::Row(code_, n_, RegistersIf(block_ == n_))},
        a_(a),
        margin_(code_.Real(std::numeric_limits<double>::infinity())) {
    Copy(a, scaled_, Part::kUpper);
  }

  Cholesky Run() && {
    const int64_t edge = n_ / block_ * block_;
    code_.For(
        0, edge, Unroll::kNo, [&](Index first) { FactorBand(first, block_); },
        block_);
    if (edge != n_) FactorBand(edge, static_cast<int>(n_ - edge));
    factors_.is_regular = margin_ > code_.limits().safe_root();
    return factors_;
  }

 private:
  void FactorBand(Index first, int rows) {
    const Matrix lower = factors_.unit.Transposed();
    const int strips = llvm::divideCeilSigned(rows, width_);
    const Matrix corner(code_, {rows, rows}, width_, Home::kRegisters);
    Tile tile(scaled_, first, first, {rows, strips});
    tile.Subtract(lower, scaled_, 0, first, Unroll::kNo);
    for (int r = 0; r < rows; ++r) {
      for (int s = r / width_; s < strips; ++s)
        corner.SetStrip(r, s * width_, tile(r, s));
    }
    FactorCorner(corner, first);

    const int most = std::max(1, (code_.registers() - 1) / (rows + 1));
    code_.ForSpans(first + strips * width_, scaled_.padded_cols(), width_, most,
                   Unroll::kNo, [&](Index col, int count) {
                     Tile right(scaled_, first, col, {rows, count});
                     SolveTile(lower, {}, scaled_, right, Unroll::kNo);
                     for (int r = 0; r < rows; ++r) {
                       const Num reciprocal = factors_.reciprocals(first + r);
                       for (int s = 0; s < count; ++s)
                         right(r, s) *= reciprocal;
                     }
                     right.Store(factors_.unit);
                   });
  }

  // `corner` is the square on the diagonal from `first` on.
  void FactorCorner(const Matrix& corner, Index first) {
    const Matrix unit = factors_.unit.Block(first, first, corner.shape());
    Num reciprocal;
    for (int i = 0; i < corner.rows(); ++i) {
      const auto subtract = [&](int k, Num factor) {
        for (int j = i & -width_; j < corner.cols(); j += width_)
          corner.SetStrip(i, j,
                          corner.Strip(i, j) - corner.Strip(k, j) * factor);
      };
      for (int k = 0; k < i - 1; ++k) subtract(k, unit(k, i));
      Num pivot = corner(i, i);
      if (i > 0) {
        // One FMA is all that stands between two divisions.
        const Num above = corner(i - 1, i);
        pivot = pivot - (above * above) * reciprocal;
        subtract(i - 1, above * reciprocal);
      }
      reciprocal = 1 / pivot;
      factors_.pivots.Set(first + i, pivot);
      factors_.reciprocals.Set(first + i, reciprocal);
      for (int j = (i + 1) & -width_; j < corner.cols(); j += width_)
        unit.SetStrip(i, j, corner.Strip(i, j) * reciprocal);
      const double noise = kDoubtfulPivot * code_.limits().epsilon();
      margin_ = Min(pivot - a_(first + i, first + i) * noise, margin_);
    }
  }

  Code& code_;
  int64_t n_;
  int width_;
  int block_;
  Matrix scaled_;
  Cholesky factors_;
  const Matrix& a_;
  // The least by which a pivot exceeds rounding noise.
  Var margin_;
};

// The textbook's way, with square roots and divisions. Gives U, the pivots and
// their reciprocals.
Outcome FactorCarefully(const Matrix& a, const Cholesky& like) {
  Code& code = a.code();
  const int64_t n = a.rows();
  const Unroll unroll = UnrollIf(like.unit.needs_unrolling());
  const Home home = RegistersIf(like.unit.needs_unrolling());
  const Matrix work(code, a.shape(), like.unit.width(), home);
  const Matrix pivots = Matrix::Row(code, n, home);
  const Matrix reciprocals = Matrix::Row(code, n, home);
  const auto for_strips = [&](Index from,
                              llvm::function_ref<void(Index)> visit) {
    code.For(from.RoundedDown(work.width()), n, unroll, visit, work.width());
  };
  Copy(a.Afresh(), work);
  Var status(code.Real(0));
  code.For(0, n, unroll, [&](Index k) {
    const Num pivot = work(k, k);
    const Num root = Sqrt(pivot);
    const auto divide_row = [&] {
      for_strips(k + 1, [&](Index j) {
        work.SetStrip(k, j, work.Strip(k, j) / root);
      });
    };
    status = Select((status == 0) & (pivot <= 0), code.RealOf(k + 1), status);
    pivots.Set(k, pivot);
    reciprocals.Set(k, 1 / Max(code.limits().smallest_normal(), pivot));
    divide_row();
    code.For(k + 1, n, unroll, [&](Index i) {
      const Num factor = work(k, i);
      for_strips(i, [&](Index j) {
        work.SetStrip(i, j, work.Strip(i, j) - work.Strip(k, j) * factor);
      });
    });
    divide_row();
  });
  return {{work, pivots, reciprocals}, status};
}

}  // namespace

Cholesky FactorCholesky(const Matrix& a) {
  Cholesky factors = Factoriser(a, ScheduleFor(a.code(), a.rows())).Run();
  factors.status = WithFallback(
      factors.is_regular, {factors.unit, factors.pivots, factors.reciprocals},
      nullptr, [&] { return FactorCarefully(a, factors); });
  return factors;
}

Matrix UpperFactor(const Cholesky& factors) {
  const Matrix& unit = factors.unit;
  Code& code = unit.code();
  const Home home = RegistersIf(factors.pivots.needs_unrolling());
  // One instruction takes the roots of a whole strip.
  const Matrix roots =
      Matrix::Row(code, unit.rows(), home,
                  unit.width() > 1 ? unit.width() : code.WidthFor(unit.rows()));
  const Matrix scales = Matrix::Row(
      code, unit.rows(), RegistersIf(unit.needs_unrolling()), roots.width());
  // Zeros stay zeros beside an infinite pivot.
  const double largest = code.limits().largest();
  Copy(factors.pivots, roots, Part::kAll, [&](Index, Index col, Num pivots) {
    const Num strip = Sqrt(pivots);
    scales.SetStrip(0, col, Min(largest, strip));
    return strip;
  });
  const int width = unit.width();
  const auto scaled = [=](Index row, Index col) -> Num {
    return unit.Strip(row, col) * scales(row);
  };
  return Matrix::Triangles(
      Matrix::Zeros(code, unit.shape(), width),
      width == 1 ? roots.Elements() : roots,
      Matrix::Computed(code, unit.shape(), width, scaled).Reading({unit}));
}

Matrix UnitFactor(const Cholesky& factors) {
  const Matrix& unit = factors.unit;
  Code& code = unit.code();
  const Matrix ones = Matrix::Computed(code, {1, unit.cols()}, unit.width(),
                                       [](Index, Index) { return 1; });
  return Matrix::Triangles(Matrix::Zeros(code, unit.shape(), unit.width()),
                           ones, unit);
}

Matrix SolveCholesky(const Cholesky& factors, const Matrix& b) {
  Code& code = b.code();
  Matrix x = CopyRightSides(b);
  SolveLower(factors.unit.Transposed(), {}, x);
  code.If(code.Any(!factors.is_regular), Odds::kRare, [&] {
    // This makes up for the reciprocals that would have overflowed.
    const Matrix pivots =
        Matrix::Row(code, x.rows(), RegistersIf(x.needs_unrolling()));
    Copy(factors.pivots, pivots);
    Update(x, [&](Index row, Index, Num strip) -> Num {
      return strip * Max(1, code.limits().smallest_normal() / pivots(row));
    });
  });
  Matrix reciprocals = factors.reciprocals;
  if (reciprocals.needs_unrolling() && !x.needs_unrolling() &&
      !factors.unit.needs_unrolling())
    Copy(factors.reciprocals,
         reciprocals = Matrix::Row(code, x.rows(), Home::kMemory));
  SolveUpper(factors.unit, {}, x, reciprocals);
  return x;
}

}  // namespace matlower::linalg
