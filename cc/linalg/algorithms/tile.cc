#include "cc/linalg/algorithms/tile.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/MathExtras.h"

namespace matlower::linalg {
namespace {

// Fewer independent sums than this leave the multipliers waiting.
constexpr int kSumsInFlight = 8;
// A lone matrix's tile of at most this many multiplications has no loop. In a
// group, LLVM would move their operands out of the loop over tiles, and spill.
constexpr int kUnrolledTerms = 64;

}  // namespace

TileSize BestTileSize(const Code& code, int64_t rows, int64_t strips) {
  const int in_flight =
      kSumsInFlight * code.registers() / code.target().vector_registers;
  // A quarter of a slot for each load breaks ties.
  const auto cost_of = [&](int64_t r, int64_t s) {
    return r * s == 0
               ? 0
               : 4 * std::max({r * s, r + s, int64_t{in_flight}}) + r + s;
  };
  TileSize best{1, 1};
  int64_t least = std::numeric_limits<int64_t>::max();
  for (int s = 1; s <= std::min<int64_t>(strips, 4); ++s) {
    for (int r = 1; r <= rows; ++r) {
      // The operands of a step need registers too.
      if (r * s + std::min(r, s) + 1 > std::max(9, code.registers())) break;
      const auto band = [&](int64_t height) {
        return strips / s * cost_of(height, s) + cost_of(height, strips % s);
      };
      const int64_t cost = rows / r * band(r) + band(rows % r);
      if (cost < least) {
        least = cost;
        best = {r, s};
      }
    }
  }
  return best;
}

Tile::Tile(const Matrix& from, Index row, Index col, TileSize size)
    : row_(row), col_(col), width_(from.width()), size_(size) {
  for (int r = 0; r < size.rows; ++r) {
    for (int s = 0; s < size.strips; ++s)
      sums_.emplace_back(from.Strip(Row(r), Col(s)));
  }
}

void Tile::AddTerm(const Matrix& left, const Matrix& right, Index k,
                   bool subtracts) {
  // Operands are read as late as can be, and the shorter side is kept.
  llvm::SmallVector<Num> factors(size_.rows);
  llvm::SmallVector<Num> strips(size_.strips);
  const auto step = [&](int r, int s) {
    if (s == 0) factors[r] = left(Row(r), k);
    if (r == 0) strips[s] = right.Strip(k, Col(s));
    const Product term = strips[s] * factors[r];
    subtracts ? (*this)(r, s) -= term : (*this)(r, s) += term;
  };
  for (int i = 0; i < size_.rows * size_.strips; ++i) {
    size_.strips <= size_.rows ? step(i / size_.strips, i % size_.strips)
                               : step(i % size_.rows, i / size_.rows);
  }
}

void Tile::Accumulate(const Matrix& left, const Matrix& right, Index begin,
                      Index end, Unroll unroll, bool subtracts) {
  Code& code = left.code();
  const Index count = end - begin;
  const bool is_short = count.is_known() && count.offset() < 2 * kSumsInFlight;
  // A group's bits must not depend on the size of tile that its width allows.
  if (2 * sums_.size() > kSumsInFlight || is_short || unroll == Unroll::kYes ||
      code.is_group())
    return code.For(begin, end, unroll,
                    [&](Index k) { AddTerm(left, right, k, subtracts); });
  // So few sums would keep the multipliers waiting.
  Tile odd(Matrix::Zeros(code, right.shape(), width_), row_, col_, size_);
  code.ForSpans(begin, end, 1, 2, Unroll::kNo, [&](Index k, int terms) {
    AddTerm(left, right, k, subtracts);
    if (terms == 2) odd.AddTerm(left, right, k + 1, subtracts);
  });
  for (auto [sum, other] : llvm::zip_equal(sums_, odd.sums_)) sum += other;
}

void Tile::Store(const Matrix& to) {
  for (int r = 0; r < size_.rows; ++r) {
    for (int s = 0; s < size_.strips; ++s)
      to.SetStrip(Row(r), Col(s), (*this)(r, s));
  }
}

void MultiplyAdd(const Matrix& left, const Matrix& right, const Matrix& addend,
                 const Matrix& to) {
  Code& code = to.code();
  const Unroll unroll = UnrollIf(to.needs_unrolling());
  const TileSize most = BestTileSize(code, to.rows(), to.strips());
  const Unroll depth =
      UnrollIf(to.needs_unrolling() ||
               (!code.is_group() &&
                left.cols() * most.rows * most.strips <= kUnrolledTerms));
  code.ForSpans(0, to.padded_cols(), to.width(), most.strips, unroll,
                [&](Index col, int strips) {
                  code.ForSpans(0, to.rows(), 1, most.rows, unroll,
                                [&](Index row, int rows) {
                                  Tile tile(addend, row, col, {rows, strips});
                                  tile.Accumulate(left, right, 0, left.cols(),
                                                  depth, /*subtracts=*/false);
                                  tile.Store(to);
                                });
                });
}

}  // namespace matlower::linalg
