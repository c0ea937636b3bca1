#include "cc/linalg/algorithms/expm.h"

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include "cc/linalg/algorithms/scaling.h"
#include "cc/linalg/algorithms/tile.h"
#include "cc/linalg/code/copy.h"

namespace matlower::linalg {
namespace {

// The polynomial is one in A^4, whose coefficients are cubics in A.
constexpr int kPowers = 4;

// A degree, and the norm up to which its backward error is under eps / 2.
struct Polynomial {
  int degree;
  double reach;
};

constexpr Polynomial kForDouble{16, 0.78};
constexpr Polynomial kForFloat{8, 0.58};

class Exponential {
 public:
  explicit Exponential(const Matrix& a)
      : code_(a.code()),
        n_(a.rows()),
        width_(code_.WidthFor(n_)),
        home_(RegistersIf(n_ * n_ * n_ <= 27 * width_ && n_ <= 4)),
        polynomial_(code_.is_double() ? kForDouble : kForFloat) {
    for (Matrix& power : powers_) power = NewMatrix();
    Copy(a, powers_[0]);
  }

  Matrix Run() {
    // A matrix whose powers could overflow is scaled down first.
    const Limits limits = code_.limits();
    const Num size = Norm(powers_[0]);
    const double most = Limits::Power(limits.max_exponent / 8);
    const Num is_large = !(size < most);
    Var is_finite(code_.Truth(true));
    Var squarings(code_.Real(0));
    code_.If(code_.Any(is_large), Odds::kRare, [&] {
      const Num scale = Select(
          is_large,
          ScaleFor(Select(size < limits.largest(), size, limits.largest()) *
                   (2 / most)),
          1);
      Var sum(code_.Real(0, width_));
      Update(powers_[0], [&](Index, Index, Num strip) {
        const Num scaled = strip * ReciprocalOfPower(scale);
        sum += scaled;
        return scaled;
      });
      is_finite = Abs(SumOf(sum)) < limits.largest();
      squarings = LogOfPower(scale);
    });
    const Matrix zeros = Matrix::Zeros(code_, {n_, n_}, width_);
    for (int p = 1; p < kPowers; ++p)
      MultiplyAdd(powers_[p - 1], powers_[0], zeros, powers_[p]);

    // The least s for which each power's norm is within (reach 2^s)^power.
    Num halvings = code_.Real(0);
    for (const int power : {3, 4}) {
      const Num excess =
          Norm(powers_[power - 1]) * std::pow(polynomial_.reach, -power);
      const Num least = (LogOfPower(ScaleFor(excess)) + 1) * (1.0 / power);
      halvings = Max(Ceiling(least), halvings);
    }
    Matrix result = Evaluate(TwoToThe(-halvings));
    Square(result, Select(is_finite, halvings + squarings, 0));
    code_.If(code_.Any(!is_finite), Odds::kRare, [&] {
      Update(result, [&](Index, Index, Num strip) {
        return Select(is_finite, strip,
                      std::numeric_limits<double>::quiet_NaN());
      });
    });
    return result;
  }

 private:
  Matrix NewMatrix() const { return {code_, {n_, n_}, width_, home_}; }
  Unroll unroll() const { return UnrollIf(home_ == Home::kRegisters); }

  // For a multiple of 1/3 or 1/4 that is not huge.
  Num Ceiling(Num x) const {
    const double shifter = 3 * Limits::Power(code_.limits().digits - 2);
    return ((x + 0.375) + shifter) - shifter;
  }

  // The largest column sum of magnitudes. It is NaN if an element is.
  Num Norm(const Matrix& matrix) const {
    Var largest(code_.Real(0, width_));
    Var total(code_.Real(0, width_));
    code_.For(
        0, n_, unroll(),
        [&](Index col) {
          const Num sum =
              Sum(code_.Real(0, width_), 0, n_, UnrollIf(n_ <= 16),
                  [&](Index row) { return Abs(matrix.Strip(row, col)) * 1; });
          largest = Max(sum, largest);
          total += sum;
        },
        width_);
    const Num all = SumOf(total);
    return Select(all >= 0, MaxOf(Num(largest)), all);
  }

  // exp(A scale) - I, by Horner's rule in A^4.
  Matrix Evaluate(Num scale) const {
    std::array<Num, kPowers> scales{scale};
    for (int p = 1; p < kPowers; ++p) scales[p] = scales[p - 1] * scale;
    const Matrix& top = powers_[kPowers - 1];
    Update(top, [&](Index, Index, Num strip) -> Num {
      return strip * scales[kPowers - 1];
    });
    const auto coefficient = [](int degree) {
      return 1 / std::tgamma(degree + 1.0);
    };
    // The terms from `first` to `first` + 4, divided by A^first.
    const auto terms = [&](int first) {
      std::array<Num, kPowers> weights;
      for (int p = 0; p < kPowers; ++p)
        weights[p] = (p + 1 < kPowers ? scales[p] : code_.Real(1)) *
                     coefficient(first + p + 1);
      return Matrix::Computed(code_, {n_, n_}, width_,
                              [=, this](Index row, Index col) {
                                Num sum = code_.Real(0, width_);
                                for (int p = kPowers - 1; p >= 0; --p)
                                  sum = sum +
                                        powers_[p].Strip(row, col) * weights[p];
                                return sum;
                              })
          .Reading({top});
    };
    Matrix result = NewMatrix();
    Matrix spare = NewMatrix();
    Copy(terms(polynomial_.degree - kPowers), result);
    for (int first = polynomial_.degree - 2 * kPowers; first >= 0;
         first -= kPowers) {
      MultiplyAdd(result, top, terms(first), spare);
      std::swap(result, spare);
    }
    return result;
  }

  // Squares I + `x`, `count` times, and leaves that in `x`.
  //
  // Each diagonal element is held less 1 for as long as it stays above 1/2.
  // Otherwise a slow rate beside a fast one would be lost to rounding.
  void Square(const Matrix& x, Num count) const {
    const Matrix ones = Matrix::Row(code_, n_, home_, width_);
    const Matrix& square = powers_[0];
    Update(ones, [](Index, Index, Num) { return 1; });
    // Adds back the ones of the diagonal elements for which `gives_up` holds.
    const auto restore = [&](llvm::function_ref<Num(Num)> gives_up) {
      code_.For(0, n_, unroll(), [&](Index i) {
        const Index col = i.RoundedDown(width_);
        const Num strip = x.Strip(i, col);
        const Num held = ones.Strip(0, col);
        const Num moves =
            width_ == 1 ? gives_up(strip)
                        : code_.ColumnIs(col, width_, i) & gives_up(strip);
        x.SetStrip(i, col, Select(moves, strip + held, strip));
        ones.SetStrip(0, col, Select(moves, 0, held));
      });
    };
    Var left(count);
    code_.While(
        [&] { return code_.Any(left > 0); },
        [&] {
          const Num is_active = code_.is_group() ? left > 0 : code_.Truth(true);
          restore([&](Num strip) { return is_active & (strip < -0.5); });
          const Matrix cross = Matrix::Computed(
              code_, {n_, n_}, width_, [&](Index row, Index col) -> Num {
                return x.Strip(row, col) * (ones.Strip(0, col) + ones(row));
              });
          MultiplyAdd(x, x, cross, square);
          Update(x, [&](Index row, Index col, Num strip) {
            return Select(is_active, square.Strip(row, col), strip);
          });
          left -= 1;
        });
    restore([&](Num) { return code_.Truth(true, width_); });
  }

  Code& code_;
  int64_t n_;
  int width_;
  Home home_;
  Polynomial polynomial_;
  // A to A^4.
  std::array<Matrix, kPowers> powers_;
};

}  // namespace

Matrix Expm(const Matrix& a) {
  // The transpose's exponential is the exponential's transpose.
  if (a.is_transposed()) return Expm(a.Transposed()).Transposed();
  return Exponential(a).Run();
}

}  // namespace matlower::linalg
