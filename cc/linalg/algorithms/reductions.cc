#include "cc/linalg/algorithms/reductions.h"

#include <algorithm>
#include <cstdint>

#include "cc/linalg/algorithms/scaling.h"

namespace matlower::linalg {
namespace {

// What both reductions do with the columns right of column k.
class Reduction {
 public:
  Reduction(const Matrix& work, const Schedule& schedule)
      : code_(work.code()),
        work_(work),
        schedule_(schedule),
        width_(work.width()),
        vector_(Matrix::Row(code_, work.cols(), schedule.home, width_)) {}

  Reflectors Tridiagonalize(const Band& band) {
    const int64_t n = work_.rows();
    Reflectors reflectors(work_.Transposed(), std::max<int64_t>(0, n - 2), 1,
                          schedule_.home);
    const Matrix other = Matrix::Row(code_, n, schedule_.home, width_);
    code_.For(0, n - 2, schedule_.steps, [&](Index k) {
      const Reflector reflector = ReflectorOfRow(k);
      reflectors.Set(k, reflector);
      band.diagonal.Set(k, work_(k, k));
      band.beside.Set(k, reflector.beta);

      // H A H = A - v w' - w v', for w = p - (weight v'p / 2) v and p = weight
      // A v.
      Var dot(code_.Real(0, width_));
      ForEachPass(work_, k + 1, schedule_.rows, [&](Index col, int strips) {
        const Pass pass{.matrix = work_,
                        .col = col,
                        .strips = strips,
                        .weights = [&](Index i) { return work_(k, i); }};
        const llvm::SmallVector<Num> sums = pass.Run(k + 2, n, schedule_.rows);
        for (int s = 0; s < strips; ++s) {
          const Index j = pass.Col(s);
          const Num p = (sums[s] + work_.Strip(k + 1, j) * reflector.head) *
                        reflector.weight;
          other.SetStrip(0, j, p);
          dot += p * vector_.Strip(0, j);
        }
      });
      const Num half = SumOf(dot) * (reflector.weight * 0.5);
      ForStripsAfter(k, [&](Index j) {
        other.SetStrip(0, j, other.Strip(0, j) - vector_.Strip(0, j) * half);
      });
      ForEachPass(work_, k + 1, schedule_.rows, [&](Index col, int strips) {
        llvm::SmallVector<Num> v;
        llvm::SmallVector<Num> w;
        for (int s = 0; s < strips; ++s) {
          v.push_back(vector_.Strip(0, col + s * width_));
          w.push_back(other.Strip(0, col + s * width_));
        }
        code_.For(k + 1, n, schedule_.rows, [&](Index i) {
          const Num v_i = vector_(i);
          const Num w_i = other(i);
          for (int s = 0; s < strips; ++s) {
            const Index j = col + s * width_;
            work_.SetStrip(i, j, work_.Strip(i, j) - w[s] * v_i - v[s] * w_i);
          }
        });
      });
    });
    for (int64_t k = std::max<int64_t>(0, n - 2); k < n; ++k)
      band.diagonal.Set(k, work_(k, k));
    if (n > 1) band.beside.Set(n - 2, work_(n - 2, n - 1));
    return reflectors;
  }

  TwoSides Bidiagonalize(const Band& band) {
    const auto [m, n] = work_.shape();
    TwoSides sides{.left = {work_, std::min(m - 1, n), 0, schedule_.home},
                   .right = {work_.Block(0, 0, {n, n}).Transposed(),
                             std::max<int64_t>(0, n - 2), 1, schedule_.home}};
    code_.For(0, n, schedule_.steps, [&](Index k) {
      const Num tail_square =
          Sum(code_.Real(0), k + 1, m, schedule_.rows, [&](Index i) {
            const Num x = work_(i, k);
            return x * x;
          });
      const Reflector left = MakeReflector(work_(k, k), tail_square);
      band.diagonal.Set(k, left.beta);
      sides.left.Set(k, left);
      code_.If(code_.Less(k, n - 1), Odds::kEven,
               [&] { ReflectColumns(k, left); });
      code_.If(code_.Less(k, n - 2), Odds::kEven, [&] {
        const Reflector right = ReflectorOfRow(k);
        sides.right.Set(k, right);
        band.beside.Set(k, right.beta);
        ReflectRows(k, right);
      });
    });
    if (n > 1) band.beside.Set(n - 2, work_(n - 2, n - 1));
    return sides;
  }

 private:
  void ForStripsAfter(Index k, llvm::function_ref<void(Index)> visit) {
    code_.For((k + 1).RoundedDown(width_), work_.cols(), schedule_.rows, visit,
              width_);
  }

  // The reflector for row k beyond its diagonal. Its vector goes to `vector_`,
  // with zeros before it in its first strip.
  Reflector ReflectorOfRow(Index k) {
    Var squares(code_.Real(0, width_));
    ForStripsAfter(k, [&](Index j) {
      const Num tail =
          Select(code_.ColumnsFrom(j, width_, k + 2), work_.Strip(k, j), 0);
      vector_.SetStrip(0, j, tail);
      squares += tail * tail;
    });
    const Reflector reflector = MakeReflector(work_(k, k + 1), SumOf(squares));
    const Index first = (k + 1).RoundedDown(width_);
    vector_.SetStrip(0, first,
                     width_ == 1
                         ? reflector.head
                         : Select(code_.ColumnIs(first, width_, k + 1),
                                  reflector.head, vector_.Strip(0, first)));
    return reflector;
  }

  // Applies the reflector of column k from the left.
  void ReflectColumns(Index k, const Reflector& reflector) {
    const Pass::Column tail = [&](Index i) { return work_(i, k); };
    ForEachPass(work_, k + 1, schedule_.rows, [&](Index col, int strips) {
      const llvm::SmallVector<Num> sums =
          Pass{.matrix = work_, .col = col, .strips = strips, .weights = tail}
              .Run(k + 1, work_.rows(), schedule_.rows);
      Pass pass{work_, col, strips, tail};
      for (int s = 0; s < strips; ++s) {
        const Index j = pass.Col(s);
        const Num row = work_.Strip(k, j);
        Num update = (sums[s] + row * reflector.head) * reflector.weight;
        if (width_ > 1 && s == 0)
          update = Select(code_.ColumnsFrom(j, width_, k + 1), update, 0);
        pass.update.push_back(update);
        work_.SetStrip(k, j, row - update * reflector.head);
      }
      pass.Run(k + 1, work_.rows(), schedule_.rows);
    });
  }

  // Applies the reflector in `vector_` from the right, to the rows below k.
  void ReflectRows(Index k, const Reflector& reflector) {
    code_.ForSpans(
        k + 1, work_.rows(), 1, 4, schedule_.rows, [&](Index first, int rows) {
          llvm::SmallVector<Var> dots;
          for (int r = 0; r < rows; ++r)
            dots.emplace_back(code_.Real(0, width_));
          ForStripsAfter(k, [&](Index j) {
            const Num v = vector_.Strip(0, j);
            for (int r = 0; r < rows; ++r)
              dots[r] += work_.Strip(first + r, j) * v;
          });
          for (Var& dot : dots) dot = SumOf(dot) * reflector.weight;
          ForStripsAfter(k, [&](Index j) {
            const Num v = vector_.Strip(0, j);
            for (int r = 0; r < rows; ++r)
              work_.SetStrip(first + r, j,
                             work_.Strip(first + r, j) - v * dots[r]);
          });
        });
  }

  Code& code_;
  const Matrix& work_;
  Schedule schedule_;
  int width_;
  Matrix vector_;
};

}  // namespace

Reflectors Tridiagonalize(const Matrix& work, const Schedule& schedule,
                          const Band& band) {
  return Reduction(work, schedule).Tridiagonalize(band);
}

TwoSides Bidiagonalize(const Matrix& work, const Schedule& schedule,
                       const Band& band) {
  return Reduction(work, schedule).Bidiagonalize(band);
}

}  // namespace matlower::linalg
