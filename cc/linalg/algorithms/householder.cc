#include "cc/linalg/algorithms/householder.h"

#include <algorithm>
#include <cstdint>

#include "cc/linalg/algorithms/tile.h"
#include "cc/linalg/algorithms/triangular.h"
#include "cc/linalg/code/copy.h"
#include "llvm/Support/MathExtras.h"

namespace matlower::linalg {

Reflector MakeReflector(Num first, Num tail_square, bool expects_tail) {
  Code& code = *first.code();
  if (tail_square.Is(0)) return {first, code.Real(0), code.Real(0)};
  // A NaN must not count as a tail of zero.
  const Num is_identity = expects_tail
                              ? code.Truth(false)
                              : tail_square <= code.limits().safe_square();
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
      heads(Matrix::Row(tails.code(), count + 1, home)),
      weights(Matrix::Row(tails.code(), count + 1, home)) {}

void Reflectors::Set(Index k, const Reflector& reflector) const {
  heads.Set(k, reflector.head);
  weights.Set(k, reflector.weight);
}

Schedule ScheduleFor(const Code& code, Shape shape, Role role) {
  const int64_t most = std::max(shape.rows, shape.cols);
  // Lanes would add more to the chain than they save in so small a matrix.
  const int width = most <= 4 ? 1 : code.WidthFor(shape.cols);
  const int64_t strips = llvm::divideCeilSigned(shape.cols, width);
  const int64_t work = std::min(shape.rows, shape.cols) * shape.rows * strips;
  const bool is_whole = role == Role::kWhole;
  const bool is_tiny =
      most <= 4 || (is_whole && work <= (code.is_group() ? 125 : 72));
  const int64_t most_unrolled =
      code.is_group() ? (is_whole ? 216 : 0) : (is_whole ? 432 : 72);
  const Unroll unroll = UnrollIf(is_tiny || work <= most_unrolled);
  return {.width = width,
          .home = RegistersIf(is_tiny),
          .steps = unroll,
          .rows = unroll};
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

void ForEachPass(const Matrix& matrix, Index first, Index end, int64_t strips,
                 Unroll unroll, llvm::function_ref<void(Index, int)> visit) {
  Code& code = matrix.code();
  // Each strip keeps an update and a sum in registers.
  const auto most = static_cast<int>(
      std::min<int64_t>(strips, std::min(4, (code.registers() - 2) / 2)));
  code.ForSpans(first.RoundedDown(matrix.width()), end, matrix.width(), most,
                unroll, visit);
}

void ForEachPass(const Matrix& matrix, Index first, Unroll unroll,
                 llvm::function_ref<void(Index, int)> visit) {
  ForEachPass(matrix, first, matrix.padded_cols(), matrix.strips(), unroll,
              visit);
}

// A reflector meets what the earlier ones have left, so its product with the
// matrix is corrected by its vector's products with theirs.
void ReflectTogether(const Reflectors& reflectors, Index first, int count,
                     const Matrix& matrix, Index col) {
  Code& code = matrix.code();
  const int width = matrix.width();
  const Index below = first + count;
  const Matrix tails = reflectors.tails.Block(0, first, {matrix.rows(), count});
  // The vectors' first rows, where the tails' matrix has something else.
  const Matrix top(code, {count, count}, width, Home::kMemory);
  for (int r = 0; r < count; ++r) {
    for (int j = 0; j < count; j += width) {
      const Num strip =
          Select(code.ColumnsFrom(j, width, r), 0, tails.Strip(first + r, j));
      top.SetStrip(r, j,
                   Select(code.ColumnIs(j, width, r),
                          reflectors.heads(first + r), strip));
    }
  }
  const Matrix zeros = Matrix::Zeros(code, matrix.shape(), width);
  const auto project = [&](Tile& tile, const Matrix& upper,
                           const Matrix& lower) {
    tile.Accumulate(top.Transposed(), upper, 0, count, Unroll::kNo,
                    /*subtracts=*/false);
    tile.Accumulate(tails.Transposed(), lower, below, matrix.rows(),
                    Unroll::kNo, /*subtracts=*/false);
  };
  const int most = std::max(1, (code.registers() - 4) / count);
  const Matrix overlaps(code, {count, count}, width, Home::kMemory);
  code.ForSpans(0, count, width, most, Unroll::kYes, [&](Index j, int strips) {
    Tile tile(zeros, 0, j, {count, strips});
    project(tile, top, tails);
    tile.Store(overlaps);
  });

  const Matrix upper = matrix.Block(first, 0, {count, matrix.cols()});
  const Diagonal weights{reflectors.weights.Block(0, first, {1, count})};
  code.ForSpans(col, matrix.padded_cols(), width, most, Unroll::kNo,
                [&](Index j, int strips) {
                  Tile updates(zeros, 0, j, {count, strips});
                  project(updates, upper, matrix);
                  Substitute(overlaps, weights, updates);
                  const auto update_rows = [&](const Matrix& rows,
                                               const Matrix& vectors,
                                               Index begin, Index end) {
                    code.For(begin, end, Unroll::kNo, [&](Index i) {
                      Tile row(rows, i, j, {1, strips});
                      for (int r = 0; r < count; ++r) {
                        const Num factor = vectors(i, r);
                        for (int s = 0; s < strips; ++s)
                          row(0, s) -= factor * updates(r, s);
                      }
                      row.Store(rows);
                    });
                  };
                  update_rows(upper, top, 0, count);
                  update_rows(matrix, tails, below, matrix.rows());
                });
}

// From the last reflector back, as then each changes only a corner of Q.
Matrix FormQ(const Reflectors& reflectors, int64_t cols, Role role) {
  const Matrix& tails = reflectors.tails;
  Code& code = tails.code();
  const Shape shape{tails.rows(), cols};
  Schedule schedule = ScheduleFor(code, shape, role);
  // What loops over the tails may go on to loop over Q.
  if (!tails.needs_unrolling()) schedule.home = Home::kMemory;
  if (tails.needs_unrolling()) schedule.rows = Unroll::kYes;
  if (tails.needs_unrolling() || reflectors.heads.needs_unrolling())
    schedule.steps = Unroll::kYes;
  const int width = schedule.width;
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
