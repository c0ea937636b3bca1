// Elimination in which each item of a group takes its own pivots. A step passes
// over each column twice: to pick the pivot row's element, and to update.

#include <cstdint>

#include "cc/linalg/algorithms/elimination.h"

namespace matlower::linalg {
namespace {

class Step {
 public:
  Step(const Elimination& elimination, Index k, Unroll down)
      : elimination_(elimination),
        work_(elimination.work),
        code_(work_.code()),
        k_(k),
        down_(down) {}

  void Run(Unroll across) {
    ChoosePivot();
    const int most = (down_ == Unroll::kYes ? 1 : code_.registers() / 4);
    code_.ForSpans(k_ + 1, work_.cols(), 1, most, across,
                   [&](Index col, int count) { Update(col, count, true); });
    if (!elimination_.keeps_lower) return;
    code_.ForSpans(0, k_, 1, most, across,
                   [&](Index col, int count) { Update(col, count, false); });
  }

 private:
  // Calls `visit` with each row below the diagonal, and whether it is the
  // pivot's.
  void ForRowsBelow(llvm::function_ref<void(Index, Num)> visit) {
    Var number(code_.RealOf(k_));
    code_.For(k_ + 1, work_.rows(), down_, [&](Index i) {
      number += 1;
      visit(i, row_ == number);
    });
  }

  void ChoosePivot() {
    const Num first = work_(k_, k_);
    Var number(code_.RealOf(k_));
    Var row{Num(number)};
    Var pivot(first);
    Var largest(Abs(first));
    code_.For(k_ + 1, work_.rows(), down_, [&](Index i) {
      const Num element = work_(i, k_);
      const Num size = Abs(element);
      const Num is_larger = size > largest;
      number += 1;
      row = Select(is_larger, number, row);
      pivot = Select(is_larger, element, pivot);
      largest = Max(size, largest);
    });
    row_ = row;
    reciprocal_ = 1 / pivot;
    work_.Set(k_, k_, pivot);
    elimination_.rows.Set(k_, row_);
    elimination_.reciprocals.Set(k_, reciprocal_);
    ForRowsBelow([&](Index i, Num is_pivot) {
      work_.Set(i, k_, Select(is_pivot, first, work_(i, k_)));
    });
  }

  // Exchanges the rows in `count` columns, and eliminates in those if asked.
  void Update(Index col, int count, bool eliminates) {
    llvm::SmallVector<Num> own;
    llvm::SmallVector<Var> taken;
    for (int c = 0; c < count; ++c)
      taken.emplace_back(own.emplace_back(work_(k_, col + c)));
    const auto pick = [&](Index i, Num is_pivot) {
      for (int c = 0; c < count; ++c)
        taken[c] = Select(is_pivot, work_(i, col + c), taken[c]);
    };
    if (eliminates) {
      ForRowsBelow(pick);
      for (Var& element : taken) element *= reciprocal_;
    }
    ForRowsBelow([&](Index i, Num is_pivot) {
      if (!eliminates) pick(i, is_pivot);
      const Num factor = eliminates ? work_(i, k_) : code_.Real(0);
      for (int c = 0; c < count; ++c) {
        work_.Set(
            i, col + c,
            Select(is_pivot, own[c], work_(i, col + c)) - factor * taken[c]);
      }
    });
    for (int c = 0; c < count; ++c) work_.Set(k_, col + c, taken[c]);
  }

  const Elimination& elimination_;
  const Matrix& work_;
  Code& code_;
  Index k_;
  Unroll down_;
  // The pivot's.
  Num row_;
  Num reciprocal_;
};

}  // namespace

void EliminateByBlends(const Elimination& elimination) {
  const Matrix& work = elimination.work;
  const Unroll down = UnrollIf(work.needs_unrolling() || work.rows() <= 12);
  work.code().For(0, elimination.steps, down, [&](Index k) {
    Step(elimination, k, down).Run(UnrollIf(work.needs_unrolling()));
  });
}

}  // namespace matlower::linalg
