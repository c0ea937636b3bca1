#include "cc/linalg/algorithms/qr.h"

#include <algorithm>
#include <cstdint>

#include "cc/linalg/algorithms/scaling.h"
#include "cc/linalg/code/copy.h"

namespace matlower::linalg {
namespace {

// Step k has its reflector, and the product of that one's tail with the rows
// below. It finds the next reflector first, whose square root and division then
// overlap the pass that applies this one.
class Factoriser {
 public:
  explicit Factoriser(const Matrix& a)
      : code_(a.code()),
        schedule_(ScheduleFor(code_, a.shape())),
        width_(code_.WidthFor(a.cols())),
        vectors_(RegistersIf(schedule_.rows == Unroll::kYes)),
        work_(code_, a.shape(), width_, schedule_.home),
        steps_(std::min(a.rows(), a.cols())),
        betas_(Matrix::Row(code_, a.cols(), vectors_)),
        sums_(Matrix::Row(code_, a.cols(), vectors_, width_)),
        column_(Matrix::Row(code_, a.rows(), vectors_)),
        qr_{.reflectors = {work_, std::min(a.rows() - 1, a.cols()), 0,
                           vectors_},
            .diagonal = Matrix::Row(code_, a.cols(), vectors_, width_),
            .scales = Matrix::Row(code_, a.cols(), vectors_, width_)} {
    Copy(a, work_);
  }

  Qr Run() && {
    Update(betas_, [](Index, Index, Num) { return 0; });
    ScaleColumns();
    FindReflector(0, [&](Index i) { return work_(i, 0); });
    ForEachPass(work_, 1, schedule_.rows, [&](Index col, int strips) {
      const Pass pass{.matrix = work_,
                      .col = col,
                      .strips = strips,
                      .weights = [&](Index i) { return work_(i, 0); }};
      KeepSums(pass, pass.Run(1, work_.rows(), schedule_.rows));
    });
    // A last step has either no row below it or no column beside it.
    code_.For(0, steps_ - 1, schedule_.steps, [&](Index k) { Step(k); });
    Copy(betas_, qr_.diagonal);
    return qr_;
  }

 private:
  void ScaleColumns() {
    const int most = code_.registers() / 4;
    code_.ForSpans(
        0, work_.padded_cols(), width_, most, schedule_.rows,
        [&](Index col, int strips) {
          llvm::SmallVector<Var> sizes;
          for (int s = 0; s < strips; ++s)
            sizes.emplace_back(code_.Real(0, width_));
          const auto for_each =
              [&](llvm::function_ref<void(Index, Index, Var&)> visit) {
                code_.For(0, work_.rows(), schedule_.rows, [&](Index i) {
                  for (int s = 0; s < strips; ++s)
                    visit(i, col + s * width_, sizes[s]);
                });
              };
          for_each([&](Index i, Index j, Var& size) {
            const Num magnitude = Abs(work_.Strip(i, j));
            size = Num(size).Is(0) ? magnitude : Max(size, magnitude);
          });
          for (int s = 0; s < strips; ++s) {
            const Num scale = ScaleFor(sizes[s]);
            qr_.scales.SetStrip(0, col + s * width_, scale);
            sizes[s] = ReciprocalOfPower(scale);
          }
          for_each([&](Index i, Index j, Var& factor) {
            work_.SetStrip(i, j, work_.Strip(i, j) * factor);
          });
        });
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
    const Reflector reflector = MakeReflector(first, tail_square);
    betas_.Set(k, reflector.beta);
    code_.If(code_.Less(k, qr_.reflectors.count), Odds::kEven,
             [&] { qr_.reflectors.Set(k, reflector); });
  }

  void KeepSums(const Pass& pass, const llvm::SmallVector<Num>& sums) {
    for (int s = 0; s < pass.strips; ++s)
      sums_.SetStrip(0, pass.Col(s), sums[s]);
  }

  void Step(Index k) {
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
        work_, k + (width_ == 1 ? 2 : 1), schedule_.rows,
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
  Schedule schedule_;
  int width_;
  Home vectors_;
  Matrix work_;
  int64_t steps_;
  Matrix betas_;
  Matrix sums_;
  // The next reflector's tail, ahead of the pass that leaves it in `work_`.
  Matrix column_;
  Qr qr_;
};

// R, with `below(strip, col)` under its diagonal.
Matrix WithUpperFactor(const Qr& qr, int64_t rows,
                       const std::function<Num(Num, Index)>& below) {
  const Matrix& work = qr.reflectors.tails;
  Code& code = work.code();
  const int width = work.width();
  const auto strip = [=, &code](Index row, Index col) {
    const Num stored = work.Strip(row, col);
    const Num is_upper = code.ColumnsFrom(col, width, row);
    if (is_upper.Is(0)) return below(stored, col);
    const Num upper = Select(code.ColumnIs(col, width, row),
                             qr.diagonal.Strip(0, col), stored) *
                      qr.scales.Strip(0, col);
    return is_upper.Is(1) ? upper : Select(is_upper, upper, below(stored, col));
  };
  return Matrix::Computed(code, {rows, work.cols()}, width, strip)
      .Reading({work, qr.scales});
}

}  // namespace

Qr FactorQr(const Matrix& a) { return Factoriser(a).Run(); }

Matrix UpperFactor(const Qr& qr, int64_t rows) {
  return WithUpperFactor(qr, rows, [](Num, Index) { return 0; });
}

Matrix PackedFactors(const Qr& qr) {
  const Reflectors& reflectors = qr.reflectors;
  Code& code = reflectors.tails.code();
  const Home home = RegistersIf(qr.scales.needs_unrolling());
  const Matrix elements = Matrix::Row(code, qr.scales.cols(), home);
  const Matrix factors =
      Matrix::Row(code, qr.scales.cols(), home, qr.scales.width());
  // LAPACK's vectors start with 1. The head is -1 / (weight * beta).
  Update(elements, [](Index, Index, Num) { return 0; });
  code.For(0, reflectors.count, UnrollIf(home == Home::kRegisters),
           [&](Index k) { elements.Set(k, reflectors.weights(k)); });
  Copy(elements, factors, Part::kAll, [&](Index, Index col, Num weights) {
    return -(weights * qr.diagonal.Strip(0, col));
  });
  return WithUpperFactor(qr, reflectors.tails.rows(),
                         [=](Num strip, Index col) -> Num {
                           return strip * factors.Strip(0, col);
                         });
}

Matrix Tau(const Qr& qr) {
  const Reflectors& reflectors = qr.reflectors;
  const Matrix& work = reflectors.tails;
  Code& code = work.code();
  const bool is_small = reflectors.heads.needs_unrolling();
  Matrix tau = Matrix::Row(code, std::min(work.rows(), work.cols()),
                           RegistersIf(is_small));
  tau.Set(tau.cols() - 1, 0);
  code.For(0, reflectors.count, UnrollIf(is_small), [&](Index k) {
    const Num head = reflectors.heads(k);
    tau.Set(k, reflectors.weights(k) * head * head);
  });
  return tau;
}

}  // namespace matlower::linalg
