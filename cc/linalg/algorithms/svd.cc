#include "cc/linalg/algorithms/svd.h"

#include <cstdint>
#include <utility>

#include "cc/linalg/algorithms/exchange.h"
#include "cc/linalg/algorithms/householder.h"
#include "cc/linalg/algorithms/reductions.h"
#include "cc/linalg/algorithms/rotations.h"
#include "cc/linalg/algorithms/scaling.h"
#include "cc/linalg/code/copy.h"

namespace matlower::linalg {
namespace {

// The singular values of [[a, b], [0, c]] are (sum +- difference) / 2.
struct Corner {
  Corner(Num a, Num b, Num c) {
    const Num square = b * b;
    const Num both = Abs(a) + Abs(c);
    const Num gap = Abs(a) - Abs(c);
    sum = Sqrt(both * both + square);
    difference = Sqrt(gap * gap + square);
  }

  Num sum;
  Num difference;
};

// Makes the band diagonal from its bottom up, and rotates the rows of `left`
// and `right` along with it. An item of a group that has converged is left
// exactly alone.
class Iteration {
 public:
  Iteration(const Band& band, const Matrix& left, const Matrix& right)
      : code_(band.diagonal.code()),
        band_(band),
        d_(band.diagonal),
        e_(band.beside),
        left_(left),
        right_(right),
        sweeps_left_(
            code_.Real(static_cast<double>(kSweepsPerRow * band.size()))) {}

  // Returns whether it converged.
  Num Run() {
    code_.ForDown(2, band_.size(), band_.unroll(), [&](Index bottom) {
      Var is_active(code_.Truth(false));
      code_.While(
          [&] {
            is_active = (!band_.SplitsAt(bottom - 1)) & (sweeps_left_ > 0);
            return code_.Any(is_active);
          },
          [&] {
            Sweep(bottom,
                  code_.is_group() ? Num(is_active) : code_.Truth(true));
          });
    });
    if (band_.size() > 1) FinishCorner();
    return sweeps_left_ > 0;
  }

 private:
  // The last rows down to `bottom` that don't split.
  struct Block {
    // Its first row's number and elements.
    Num top;
    Num diagonal;
    Num beside;
    Num is_nearly_singular;
  };

  Block FindBlock(Index bottom) {
    Var number(code_.Real(0));
    Var top(code_.Real(0));
    Var diagonal(d_(0));
    Var beside(e_(0));
    Var least(Abs(diagonal));
    Var most{Num(least)};
    code_.For(0, bottom, band_.unroll(), [&](Index i) {
      const Num size = Abs(d_(i + 1));
      number += 1;
      least = Min(size, least);
      most = Max(Max(size, Abs(e_(i))), most);
      if (code_.Equal(i + 1, bottom).Is(1)) return;
      code_.If(band_.SplitsAt(i), Odds::kRare, [&] {
        top = number;
        diagonal = d_(i + 1);
        beside = e_(i + 1);
        least = size;
        most = size;
      });
    });
    return {top, diagonal, beside, least <= most * code_.limits().epsilon()};
  }

  // Chases a bulge down the last block.
  void Sweep(Index bottom, Num is_active) {
    sweeps_left_ -= Select(is_active, 1, 0);
    const Corner corner(d_(bottom - 1), e_(bottom - 1), d_(bottom));
    const Num shift =
        d_(bottom - 1) * d_(bottom) / ((corner.sum + corner.difference) * 0.5);
    const Block block = FindBlock(bottom);
    const Num first = Select(block.is_nearly_singular, block.diagonal,
                             block.diagonal - shift * shift / block.diagonal);
    // A lone matrix in memory skips the rows above the block.
    const bool skips = !code_.is_group() && band_.unroll() == Unroll::kNo;
    const Num top = Select(is_active, block.top, code_.RealOf(bottom));
    const Index begin = skips ? code_.IndexOf(top) : 0;

    // The element above and the bulge are `common` times f and g. Without a
    // shift that factor is kept apart, as it may be zero.
    Var f(first);
    Var g(block.beside);
    Var common(code_.Real(1));
    Var diagonal(d_(begin));
    Var beside(e_(begin));
    Trail trail(code_, left_, begin, 1);
    Var number(skips ? top : code_.Real(0));
    code_.For(begin, bottom, band_.unroll(), [&](Index i) {
      const Num is_idle = skips ? code_.Truth(false) : number < top;
      const Rotation right = MakeRotation(f, g, is_idle);
      trail.CatchUp(i, right);
      const Index above = code_.Choose(code_.Less(0, i), i - 1, 0);
      if (!code_.Equal(i, 0).Is(1))
        e_.Set(above, Select(number > top, common * right.length, e_(above)));
      const Num next = d_(i + 1);
      const Rotation left =
          MakeRotation(right.cosine * diagonal + right.sine * beside,
                       right.sine * next, is_idle);
      d_.Set(i, left.length);
      const Num upper = Select(block.is_nearly_singular, 0,
                               right.cosine * beside - right.sine * diagonal);
      const Num lower = right.cosine * next;
      const Num further =
          code_.Equal(i + 1, bottom).Is(1) ? code_.Real(0) : e_(i + 1);
      const Num share = Select(block.is_nearly_singular, 1, left.sine);
      common = Select(block.is_nearly_singular, left.sine, 1);
      f = Select(is_idle, first, left.cosine * upper + share * lower);
      g = Select(is_idle, block.beside, share * further);
      diagonal = left.cosine * lower - left.sine * upper;
      beside = left.cosine * further;
      number += 1;
      RotateRowsDuring(left, right_, i, i + 1, right);
      trail.Hold(left);
    });
    d_.Set(bottom, diagonal);
    e_.Set(bottom - 1, Select(is_active, common * f, e_(bottom - 1)));
    trail.Finish(bottom - 1);
  }

  // Two rotations make the first two rows diagonal.
  void FinishCorner() {
    const Num splits = band_.SplitsAt(0);
    // Its fourth powers must stay in range.
    const Num scale = ScaleFor(Abs(d_(0)) + Abs(e_(0)) + Abs(d_(1)));
    const Num factor = ReciprocalOfPower(scale);
    const Num a = d_(0) * factor;
    const Num b = e_(0) * factor;
    const Num c = d_(1) * factor;
    // The right vector of the larger value, from which the left one is
    // accurate.
    const Num half_gap = (a * a - (b * b + c * c)) * 0.5;
    const Num product = a * b;
    const Num far =
        Abs(half_gap) + Sqrt(half_gap * half_gap + product * product);
    const Num is_second = half_gap < 0;
    const Rotation right =
        MakeRotation(Select(is_second, product, far),
                     Select(is_second, far, product), splits);
    const Rotation left =
        MakeRotation(right.cosine * a + right.sine * b, right.sine * c, splits);
    d_.Set(0, Select(splits, d_(0), left.length * scale));
    d_.Set(1, Select(splits, d_(1), a / left.length * d_(1)));
    RotateRows(right_, 0, 1, right);
    RotateRows(left_, 0, 1, left);
  }

  Code& code_;
  const Band& band_;
  const Matrix& d_;
  const Matrix& e_;
  const Matrix& left_;
  const Matrix& right_;
  Var sweeps_left_;
};

}  // namespace

Outcome Svd(const Matrix& a, bool wants_u, bool wants_v, bool full) {
  const auto transposed = [](const Matrix& x) {
    return x ? x.Transposed() : x;
  };
  if (a.rows() < a.cols()) {
    const Outcome flipped = Svd(a.Transposed(), wants_v, wants_u, full);
    return {{transposed(flipped.results[2]), flipped.results[1],
             transposed(flipped.results[0])},
            flipped.status};
  }
  Code& code = a.code();
  const auto [m, n] = a.shape();
  const Schedule schedule = ScheduleFor(code, a.shape(), Role::kPreparation);
  const Matrix work(code, a.shape(), schedule.width, schedule.home);
  Copy(a, work);
  const Num scale = Normalize(work);

  const Band band(code, n, schedule.home);
  const TwoSides sides = Bidiagonalize(work, schedule, band);
  const Matrix left =
      wants_u ? TransposeOf(FormQ(sides.left, full ? m : n, Role::kPreparation))
              : Matrix();
  const Matrix right =
      wants_v ? TransposeOf(FormQ(sides.right, n, Role::kPreparation))
              : Matrix();
  const Num is_finite = band.IsFinite();
  const Num is_sound = is_finite & Iteration(band, left, right).Run();

  const Matrix& values = band.diagonal;
  if (right) {
    Update(right, [&](Index row, Index, Num strip) -> Num {
      return strip * Select(values(row) < 0, -1, 1);
    });
  }
  Update(values, [](Index, Index, Num value) { return Abs(value); });
  SortRows(values, /*descending=*/true, {left, right});
  return {{transposed(Finished(left, is_sound)),
           Finished(values, is_sound, Matrix::Scalar(scale)),
           Finished(right, is_sound)},
          Select(is_sound, 0, 1)};
}

}  // namespace matlower::linalg
