#include "cc/linalg/algorithms/householder.h"

#include <algorithm>
#include <cstdint>

#include "cc/linalg/code/copy.h"
#include "llvm/Support/MathExtras.h"

namespace matlower::linalg {

Reflector MakeReflector(Num first, Num tail_square) {
  Code& code = *first.code();
  if (tail_square.Is(0)) return {first, code.Real(0), code.Real(0)};
  // A NaN must not count as a tail of zero.
  const Num is_identity = tail_square <= code.limits().safe_square();
  const Num square = tail_square + first * first;
  const Num length = Sqrt(square);
  const Num signed_length = CopySign(length, first);
  return {.beta = Select(is_identity, first, -signed_length),
          .head = first + signed_length,
          .weight = Select(is_identity, 0, 1 / (square + Abs(first) * length))};
}

Reflectors::Reflectors(const Matrix& tails, int64_t count, int offset,
                       Home home)
    : tails(tails),
      count(count),
      offset(offset),
      heads(Matrix::Row(tails.code(), std::max<int64_t>(1, count), home)),
      weights(Matrix::Row(tails.code(), std::max<int64_t>(1, count), home)) {}

void Reflectors::Set(Index k, const Reflector& reflector) const {
  heads.Set(k, reflector.head);
  weights.Set(k, reflector.weight);
}

Schedule ScheduleFor(const Code& code, Shape shape) {
  const int64_t steps = std::min(shape.rows, shape.cols);
  const int64_t strips =
      llvm::divideCeilSigned(shape.cols, code.WidthFor(shape.cols));
  const int64_t work = steps * shape.rows * strips;
  const bool is_tiny = std::max(shape.rows, shape.cols) <= 4 ||
                       work <= (code.is_group() ? 125 : 0);
  const bool unrolls_rows = is_tiny || work <= 128;
  return {.home = RegistersIf(is_tiny),
          .steps = UnrollIf(unrolls_rows || steps * strips <= 0),
          .rows = UnrollIf(unrolls_rows)};
}

llvm::SmallVector<Num> Pass::Run(Index begin, Index end, Unroll unroll) const {
  Code& code = matrix.code();
  const Index count = end - begin;
  // A few strips alone would keep the multipliers waiting for their sums. A
  // group's bits must not depend on how many strips its width lets a pass have.
  const int ways = weights && !code.is_group() && strips <= 2 &&
                           !(count.is_known() && count.offset() <= 3)
                       ? 2
                       : 1;
  llvm::SmallVector<Var> sums;
  for (int i = 0; i < ways * strips; ++i)
    sums.emplace_back(code.Real(0, matrix.width()));
  code.ForSpans(begin, end, 1, ways, unroll, [&](Index first, int rows) {
    for (int r = 0; r < rows; ++r) {
      const Index i = first + r;
      const Num factor = factors ? factors(i) : 0;
      const Num weight = weights ? weights(i) : 0;
      for (int s = 0; s < strips; ++s) {
        Num strip = matrix.Strip(i, Col(s));
        if (factors) {
          strip = strip - update[s] * factor;
          matrix.SetStrip(i, Col(s), strip);
        }
        sums[r * strips + s] += strip * weight;
      }
    }
  });
  llvm::SmallVector<Num> totals;
  for (int s = 0; s < strips; ++s)
    totals.push_back(ways == 1 ? Num(sums[s]) : sums[s] + sums[strips + s]);
  return totals;
}

void ForEachPass(const Matrix& matrix, Index first, Unroll unroll,
                 llvm::function_ref<void(Index, int)> visit) {
  Code& code = matrix.code();
  // Each strip keeps an update and a sum in registers.
  const auto most = static_cast<int>(std::min<int64_t>(
      matrix.strips(), std::min(4, (code.registers() - 2) / 2)));
  code.ForSpans(first.RoundedDown(matrix.width()), matrix.padded_cols(),
                matrix.width(), most, unroll, visit);
}

// From the last reflector back, as then each changes only a corner of Q.
Matrix FormQ(const Reflectors& reflectors, int64_t cols) {
  const Matrix& tails = reflectors.tails;
  Code& code = tails.code();
  const Shape shape{tails.rows(), cols};
  Schedule schedule = ScheduleFor(code, shape);
  if (tails.needs_unrolling()) schedule.rows = Unroll::kYes;
  if (tails.needs_unrolling() || reflectors.heads.needs_unrolling())
    schedule.steps = Unroll::kYes;
  const int width = code.WidthFor(cols);
  const Matrix identity = Matrix::Identity(code, shape, width);
  Matrix q(code, shape, width, schedule.home);
  Copy(identity, q);
  if (reflectors.count == 0) return q;

  // The product of the next reflector's tail with Q, which is at first part of
  // the identity.
  const Matrix sums = Matrix::Row(
      code, cols, RegistersIf(schedule.rows == Unroll::kYes), width);
  Update(sums, [](Index, Index, Num) { return 0; });
  const int64_t last = reflectors.count - 1;
  code.For(last + reflectors.offset + 1, cols, schedule.rows,
           [&](Index j) { sums.Set(j, tails(j, last)); });

  code.ForDown(0, reflectors.count, schedule.steps, [&](Index k) {
    const Index top = k + reflectors.offset;
    const Num is_first = code.Equal(k, 0);
    const Index next = code.Choose(is_first, 0, k - 1);
    const Num head = reflectors.heads(k);
    const Num weight = reflectors.weights(k);
    ForEachPass(q, top, schedule.rows, [&](Index col, int strips) {
      Pass pass{q, col, strips, [&](Index i) { return tails(i, k); }};
      if (!is_first.Is(1))
        pass.weights = [&](Index i) { return tails(i, next); };
      llvm::SmallVector<Num> row;
      for (int s = 0; s < strips; ++s) {
        const Num unit = q.Strip(top, pass.Col(s));
        pass.update.push_back((sums.Strip(0, pass.Col(s)) + unit * head) *
                              weight);
        row.push_back(unit - pass.update[s] * head);
        q.SetStrip(top, pass.Col(s), row[s]);
      }
      const llvm::SmallVector<Num> below =
          pass.Run(top + 1, q.rows(), schedule.rows);
      for (int s = 0; pass.weights && s < strips; ++s)
        sums.SetStrip(0, pass.Col(s), below[s] + row[s] * pass.weights(top));
    });
  });
  return q;
}

}  // namespace matlower::linalg
