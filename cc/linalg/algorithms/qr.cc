#include "cc/linalg/algorithms/qr.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "cc/linalg/algorithms/scaling.h"
#include "cc/linalg/code/copy.h"

namespace matlower::linalg {
namespace {

// Step k has its reflector, and the product of that one's tail with the rows
// below. It finds the next reflector first, whose square root and division then
// overlap the pass that applies this one. In a large matrix the steps reach
// only across a narrow panel, whose reflectors then go together to the rest.
class Factoriser {
 public:
  explicit Factoriser(const Matrix& a)
      : code_(a.code()),
        a_(a),
        schedule_(ScheduleFor(code_, a.shape(), Role::kWhole)),
        width_(schedule_.width),
        vectors_(RegistersIf(schedule_.rows == Unroll::kYes)),
        work_(code_, a.shape(), width_, schedule_.home),
        steps_(std::min(a.rows(), a.cols())),
        betas_(Matrix::Row(code_, a.cols(), vectors_)),
        sums_(Matrix::Row(code_, a.cols(), vectors_, width_)),
        column_(Matrix::Row(code_, a.rows(), vectors_)),
        scales_(Matrix::Row(code_, a.cols(), vectors_, width_)),
        least_tail_(code_.Real(1)),
        qr_{.reflectors = {work_, std::min(a.rows() - 1, a.cols()), 0,
                           vectors_},
            .diagonal = Matrix::Row(code_, a.cols(), vectors_, width_),
            .tail_scales = Matrix::Row(code_, a.cols(), vectors_, width_)} {}

  // Most matrices need no scaling. Where one does, it is factorised again, and
  // the other items of its group get the same bits as before.
  Qr Run() && {
    const auto start_again = [&](Num is_needed) {
      Copy(a_.Afresh(), work_);
      ScaleColumns(is_needed);
    };
    // A wide matrix's last columns give no element of the diagonal to be
    // checked.
    if (a_.rows() < a_.cols()) {
      start_again(code_.Truth(true));
      Factor();
      Unscale();
      return qr_;
    }
    Copy(a_, work_);
    if (work_.needs_unrolling()) {
      // The code is short enough to have twice, and a loop would slow it down.
      expects_tails_ = true;
      Factor();
      expects_tails_ = false;
      const Num is_out_of_range =
          !((least_tail_ > code_.limits().safe_root()) &
            (Abs(betas_(a_.cols() - 1)) < code_.limits().largest()));
      code_.If(code_.Any(is_out_of_range), Odds::kRare, [&] {
        start_again(is_out_of_range);
        Factor();
        Unscale();
      });
      return qr_;
    }
    Var is_scaled({code_, code_.builder().getFalse()});
    code_.Repeat(Odds::kRare, [&] {
      Factor();
      Var is_in_range(code_.Truth(true, width_));
      ForEachStrip(qr_.diagonal, [&](Index, Index col) {
        is_in_range = is_in_range & IsInRange(qr_.diagonal.Strip(0, col));
      });
      const Num is_out_of_range = !AllOf(is_in_range);
      const Num again = code_.Any(is_out_of_range) & !is_scaled;
      code_.If(again, Odds::kRare, [&] { start_again(is_out_of_range); });
      is_scaled = is_scaled | again;
      return again;
    });
    code_.If(is_scaled, Odds::kRare, [&] { Unscale(); });
    return qr_;
  }

 private:
  void Factor() {
    Update(betas_, [](Index, Index, Num) { return 1; });
    const int panel = std::max(4, width_);
    const int64_t excess = std::min(steps_ - 1, work_.cols() - 16);
    const int64_t blocked =
        schedule_.steps == Unroll::kNo && work_.cols() >= 28 && excess > 0
            ? excess / panel * panel
            : 0;
    code_.For(
        0, blocked, Unroll::kNo,
        [&](Index first) {
          FactorPanel(first, panel, first + panel);
          ReflectTogether(qr_.reflectors, first, panel, work_, first + panel);
        },
        panel);
    FactorPanel(blocked, steps_ - blocked, work_.padded_cols());
    Copy(betas_, qr_.diagonal, Part::kAll, [&](Index, Index col, Num strip) {
      return Select(code_.ColumnsFrom(col, width_, work_.cols()), 1, strip);
    });
    // A head is -1 / (weight * beta).
    const Matrix weights = Matrix::Row(code_, work_.cols(), vectors_);
    Update(weights, [](Index, Index, Num) { return 0; });
    code_.For(0, qr_.reflectors.count, schedule_.steps,
              [&](Index k) { weights.Set(k, qr_.reflectors.weights(k)); });
    Copy(weights, qr_.tail_scales, Part::kAll,
         [&](Index, Index col, Num strip) -> Num {
           return strip * -qr_.diagonal.Strip(0, col);
         });
  }

  // An overflow or a NaN anywhere reaches the diagonal, and beside such an
  // element of it whatever has underflowed is negligible.
  Num IsInRange(Num beta) const {
    const double least = std::sqrt(code_.limits().safe_root());
    return (Abs(beta) > least) & (Abs(beta) < code_.limits().largest());
  }

  void Unscale() {
    Update(work_, [&](Index row, Index col, Num strip) -> Num {
      return strip * Select(code_.ColumnsFrom(col, width_, row + 1),
                            scales_.Strip(0, col), 1);
    });
    Update(qr_.diagonal, [&](Index, Index col, Num strip) -> Num {
      return strip * scales_.Strip(0, col);
    });
  }

  // Of the items for which `is_needed`.
  void ScaleColumns(Num is_needed) {
    const Unroll unroll = UnrollIf(work_.needs_unrolling());
    const auto scale_strip = [&](Index col) {
      Var size(code_.Real(0, width_));
      code_.For(0, work_.rows(), unroll,
                [&](Index i) { size = Max(Abs(work_.Strip(i, col)), size); });
      const Num scale = code_.is_group() ? Select(is_needed, ScaleFor(size), 1)
                                         : ScaleFor(size);
      const Num factor = ReciprocalOfPower(scale);
      scales_.SetStrip(0, col, scale);
      code_.For(0, work_.rows(), unroll, [&](Index i) {
        work_.SetStrip(i, col, work_.Strip(i, col) * factor);
      });
    };
    code_.For(0, work_.cols(), schedule_.rows, scale_strip, width_);
  }

  // Finds `steps` reflectors from `first` on, and applies them up to column
  // `end`.
  void FactorPanel(Index first, int64_t steps, Index end) {
    const int64_t strips = (end - first).offset() / width_;
    FindReflector(first, [&](Index i) { return work_(i, first); });
    ForEachPass(
        work_, first + 1, end, strips, schedule_.rows,
        [&](Index col, int count) {
          const Pass pass{.matrix = work_,
                          .col = col,
                          .strips = count,
                          .weights = [&](Index i) { return work_(i, first); }};
          KeepSums(pass, pass.Run(first + 1, work_.rows(), schedule_.rows));
        });
    // A last step has either no row below it or no column beside it.
    code_.For(first, first + (steps - 1), schedule_.steps,
              [&](Index k) { Step(k, end, strips); });
  }

  // `element` gives column k as it will be after the step before.
  void FindReflector(Index k, llvm::function_ref<Num(Index)> element) {
    const Num first = element(k);
    const Num tail_square =
        Sum(code_.Real(0), k + 1, work_.rows(), schedule_.rows, [&](Index i) {
          const Num x = element(i);
          width_ == 1 ? work_.Set(i, k, x) : column_.Set(i, x);
          return x * x;
        });
    const Reflector reflector =
        MakeReflector(first, tail_square, expects_tails_);
    if (expects_tails_ && !tail_square.Is(0))
      least_tail_ =
          k.offset() == 0 ? tail_square : Min(tail_square, least_tail_);
    betas_.Set(k, reflector.beta);
    qr_.reflectors.Set(k, reflector);
  }

  void KeepSums(const Pass& pass, const llvm::SmallVector<Num>& sums) {
    for (int s = 0; s < pass.strips; ++s)
      sums_.SetStrip(0, pass.Col(s), sums[s]);
  }

  void Step(Index k, Index end, int64_t most_strips) {
    const Num head = qr_.reflectors.heads(k);
    const Num weight = qr_.reflectors.weights(k);
    const Num top = work_(k, k + 1);
    const Num leading = (sums_(k + 1) + top * head) * weight;
    FindReflector(k + 1, [&](Index i) {
      return work_(i, k + 1) - leading * work_(i, k);
    });
    // Elements have been updated by now, where they are whole strips.
    if (width_ == 1) work_.Set(k, k + 1, top - leading * head);
    ForEachPass(
        work_, k + (width_ == 1 ? 2 : 1), end, most_strips, schedule_.rows,
        [&](Index col, int strips) {
          Pass pass{work_, col, strips, [&](Index i) { return work_(i, k); }};
          pass.weights = [&](Index i) {
            return width_ == 1 ? work_(i, k + 1) : column_(i);
          };
          const Num factor = work_(k + 1, k);
          for (int s = 0; s < strips; ++s) {
            const Index j = pass.Col(s);
            const Num row = work_.Strip(k, j);
            Num update = (sums_.Strip(0, j) + row * head) * weight;
            if (width_ > 1 && s == 0)
              update = Select(code_.ColumnsFrom(j, width_, k + 1), update, 0);
            pass.update.push_back(update);
            work_.SetStrip(k, j, row - update * head);
            work_.SetStrip(k + 1, j, work_.Strip(k + 1, j) - update * factor);
          }
          KeepSums(pass, pass.Run(k + 2, work_.rows(), schedule_.rows));
        });
  }

  Code& code_;
  const Matrix& a_;
  Schedule schedule_;
  int width_;
  Home vectors_;
  Matrix work_;
  int64_t steps_;
  Matrix betas_;
  Matrix sums_;
  // The next reflector's tail, ahead of the pass that leaves it in `work_`.
  Matrix column_;
  Matrix scales_;
  // While this holds, no tail is tested for being zero, but the least is kept.
  bool expects_tails_ = false;
  Var least_tail_;
  Qr qr_;
};

}  // namespace

Qr FactorQr(const Matrix& a) { return Factoriser(a).Run(); }

Matrix UpperFactor(const Qr& qr, int64_t rows) {
  const Matrix& work = qr.reflectors.tails;
  const Matrix top = work.Block(0, 0, {rows, work.cols()});
  return Matrix::Triangles(
      Matrix::Zeros(work.code(), top.shape(), work.width()), qr.diagonal, top);
}

Matrix PackedFactors(const Qr& qr) {
  const Matrix& work = qr.reflectors.tails;
  const auto scaled = [=](Index row, Index col) -> Num {
    return work.Strip(row, col) * qr.tail_scales.Strip(0, col);
  };
  return Matrix::Triangles(
      Matrix::Computed(work.code(), work.shape(), work.width(), scaled),
      qr.diagonal, work);
}

Matrix Tau(const Qr& qr) {
  const Reflectors& reflectors = qr.reflectors;
  const Matrix& work = reflectors.tails;
  Code& code = work.code();
  const bool is_small = reflectors.heads.needs_unrolling();
  Matrix tau = Matrix::Row(code, std::min(work.rows(), work.cols()),
                           RegistersIf(is_small));
  code.For(0, tau.cols(), UnrollIf(is_small), [&](Index k) {
    const Num head = reflectors.heads(k);
    tau.Set(k, reflectors.weights(k) * head * head);
  });
  return tau;
}

}  // namespace matlower::linalg
