#include "cc/linalg/algorithms/eigh.h"

#include <algorithm>
#include <cstdint>

#include "cc/linalg/algorithms/exchange.h"
#include "cc/linalg/algorithms/householder.h"
#include "cc/linalg/algorithms/reductions.h"
#include "cc/linalg/algorithms/rotations.h"
#include "cc/linalg/algorithms/scaling.h"
#include "cc/linalg/code/copy.h"

namespace matlower::linalg {
namespace {

// For the matrix [[0, e], [e, 2 half_gap]]: the larger root of
// u (u - 2 half_gap) = e^2 in magnitude. Then -e^2 / u is the eigenvalue nearer
// to zero, and (u, -e) its vector.
Num FarEigenvalue(Num half_gap, Num e) {
  const Num root = Sqrt(half_gap * half_gap + e * e);
  // An idle sweep may change the sign of a zero, so that must not count.
  return half_gap + CopySign(root, WithoutNegativeZero(half_gap));
}

// Makes the band diagonal from its top down, and rotates the rows of `vectors`
// along with it. An item of a group that has converged is left exactly alone.
class Iteration {
 public:
  Iteration(const Band& band, const Matrix& vectors)
      : code_(band.diagonal.code()),
        band_(band),
        d_(band.diagonal),
        e_(band.beside),
        vectors_(vectors),
        n_(band.size()),
        sweeps_left_(code_.Real(static_cast<double>(kSweepsPerRow * n_))) {}

  // Returns whether it converged.
  Num Run() {
    code_.For(0, n_ - 2, band_.unroll(), [&](Index top) {
      Var is_active(code_.Truth(false));
      code_.While(
          [&] {
            is_active = (!band_.SplitsAt(top)) & (sweeps_left_ > 0);
            return code_.Any(is_active);
          },
          [&] {
            Sweep(top, code_.is_group() ? Num(is_active) : code_.Truth(true));
          });
    });
    if (n_ > 1) FinishCorner();
    return sweeps_left_ > 0;
  }

 private:
  // Chases a bulge up from the bottom. Where the band splits, the chase starts
  // again: the shift does the blocks below no harm.
  void Sweep(Index top, Num is_active) {
    sweeps_left_ -= Select(is_active, 1, 0);
    const Num far = FarEigenvalue((d_(top + 1) - d_(top)) * 0.5, e_(top));
    const Num shift = d_(top) - e_(top) * e_(top) / far;
    Var is_fresh(code_.Truth(true));
    Var sine(code_.Real(1));
    Var cosine(code_.Real(1));
    Var pending(code_.Real(0));
    Var g(d_(n_ - 1) - shift);
    Trail trail(code_, vectors_, n_ - 1, -1);
    const auto set_beside = [&](Index i, Num value) {
      e_.Set(i, Select(is_fresh, e_(i), value));
    };
    code_.ForDown(top, n_ - 1, band_.unroll(), [&](Index i) {
      const Num splits = code_.Equal(i, top).Is(1)
                             ? !is_active
                             : band_.SplitsAt(i) | !is_active;
      const Num b = cosine * e_(i);
      const Rotation rotation = MakeRotation(g, sine * e_(i), splits);
      set_beside(i + 1, rotation.length);
      const Num below = d_(i + 1) - pending;
      const Num r = (d_(i) - below) * rotation.sine + (b + b) * rotation.cosine;
      pending = rotation.sine * r;
      d_.Set(i + 1, below + pending);
      g = rotation.cosine * r - b;
      sine = rotation.sine;
      cosine = rotation.cosine;
      is_fresh = splits;
      code_.If(splits, Odds::kRare, [&] {
        g = d_(i) - shift;
        sine = 1;
      });
      trail.CatchUp(i + 1, rotation);
      trail.Hold(rotation);
    });
    d_.Set(top, d_(top) - pending);
    set_beside(top, g);
    trail.Finish(top + 1);
  }

  // One rotation makes the last two rows diagonal.
  void FinishCorner() {
    const int64_t top = n_ - 2;
    const Num splits = band_.SplitsAt(top);
    const Num e = e_(top);
    const Num far = FarEigenvalue((d_(top + 1) - d_(top)) * 0.5, e);
    const Num change = Select(splits, 0, e * e / far);
    d_.Set(top, d_(top) - change);
    d_.Set(top + 1, d_(top + 1) + change);
    if (vectors_)
      RotateRows(vectors_, top + 1, top, MakeRotation(far, e, splits));
  }

  Code& code_;
  const Band& band_;
  const Matrix& d_;
  const Matrix& e_;
  const Matrix& vectors_;
  int64_t n_;
  Var sweeps_left_;
};

}  // namespace

Outcome Eigh(const Matrix& a, bool wants_vectors) {
  Code& code = a.code();
  const int64_t n = a.rows();
  const Schedule schedule = ScheduleFor(code, a.shape(), Role::kPreparation);
  const int width = schedule.width;
  const Matrix work(code, a.shape(), width, schedule.home);
  Copy(a, work);
  Copy(a.Transposed(), work, Part::kLower,
       [&](Index row, Index col, Num strip) {
         return Select(code.ColumnsFrom(col, width, row), work.Strip(row, col),
                       strip);
       });
  const Num scale = Normalize(work);

  const Band band(code, n, schedule.home);
  const Reflectors reflectors = Tridiagonalize(work, schedule, band);
  const Matrix vectors =
      wants_vectors ? TransposeOf(FormQ(reflectors, n, Role::kPreparation))
                    : Matrix();
  const Num is_finite = band.IsFinite();
  const Num is_sound = is_finite & Iteration(band, vectors).Run();
  SortRows(band.diagonal, /*descending=*/false, {vectors});
  return {{Finished(band.diagonal, is_sound, Matrix::Scalar(scale)),
           vectors ? Finished(vectors, is_sound).Transposed() : vectors},
          Select(is_sound, 0, 1)};
}

}  // namespace matlower::linalg
