#include "cc/linalg/algorithms/elimination.h"

#include <algorithm>
#include <cstdint>

namespace matlower::linalg {
namespace {

// A pivot under this many epsilons of the column of U above it may be noise.
constexpr double kDoubtfulPivot = 64;

// No multiplier exceeds 1, so the column of U above a pivot bounds all that was
// summed into it. A NaN anywhere has reached the last pivot.
Num IsRegular(const Elimination& elimination) {
  const Matrix& work = elimination.work;
  Code& code = work.code();
  const int width = work.width();
  const int64_t steps = elimination.steps;
  const Limits limits = code.limits();
  const Unroll unroll =
      UnrollIf(work.needs_unrolling() || steps * steps <= 64 * width);
  Var is_regular(code.Truth(true, width));
  const auto check = [&](Index col, int count) {
    Var above(code.Real(0, width));
    Var pivots(code.Real(1, width));
    code.For(0, col, unroll,
             [&](Index k) { above += Abs(work.Strip(k, col) * work(k, k)); });
    for (int lane = 0; lane < count; ++lane) {
      const Index k = col + lane;
      const Num strip = work.Strip(k, col);
      pivots = Select(code.ColumnIs(col, width, k), strip, pivots);
      if (lane + 1 == count) break;
      above += Select(code.ColumnsFrom(col, width, k + 1),
                      Abs(strip * work(k, k)), 0);
    }
    const Num size = Abs(pivots);
    const Num least =
        Select(code.ColumnsFrom(col, width, col + count), 0, above) *
            (kDoubtfulPivot * limits.epsilon()) +
        limits.safe_root();
    is_regular = is_regular & (size > least) & (size < 1 / limits.safe_root());
  };
  const int64_t edge = steps / width * width;
  code.For(0, edge, unroll, [&](Index col) { check(col, width); }, width);
  if (edge != steps) check(edge, static_cast<int>(steps - edge));
  return AllOf(is_regular);
}

}  // namespace

Elimination NewElimination(Code& code, Shape shape, int64_t steps,
                           bool keeps_lower) {
  const bool blends = code.is_group();
  const Home home = RegistersIf(blends && shape.rows * shape.size() <= 260);
  const Home vectors = RegistersIf(home == Home::kRegisters);
  return {.work = {code, shape, blends ? 1 : code.WidthFor(shape.cols), home},
          .steps = steps,
          .keeps_lower = keeps_lower,
          .rows = Matrix::Row(code, steps, vectors),
          .reciprocals = Matrix::Row(code, steps, vectors)};
}

Num Eliminate(const Elimination& elimination) {
  if (elimination.work.code().is_group()) {
    EliminateByBlends(elimination);
  } else {
    EliminateByAddress(elimination);
  }
  return IsRegular(elimination);
}

}  // namespace matlower::linalg
