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

}  // namespace

TileSize BestTileSize(const Code& code, int64_t rows, int64_t strips) {
  const int in_flight =
      kSumsInFlight * code.registers() / code.target().vector_registers;
  TileSize best{1, 1};
  int64_t least = std::numeric_limits<int64_t>::max();
  for (int s = 1; s <= std::min<int64_t>(strips, 4); ++s) {
    for (int r = 1; r <= rows; ++r) {
      // The operands of a step need registers too.
      if (r * s + std::min(r, s) + 1 > std::max(9, code.registers())) break;
      // A quarter of a slot for each load breaks ties.
      const int64_t cost = llvm::divideCeilSigned(rows, r) *
                           llvm::divideCeilSigned(strips, s) *
                           (4 * std::max({r * s, r + s, in_flight}) + r + s);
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

void Tile::Accumulate(const Matrix& left, const Matrix& right, Index k,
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

void Tile::Add(const Matrix& left, const Matrix& right, Index begin, Index end,
               Unroll unroll) {
  left.code().For(begin, end, unroll, [&](Index k) {
    Accumulate(left, right, k, /*subtracts=*/false);
  });
}

void Tile::Subtract(const Matrix& left, const Matrix& right, Index begin,
                    Index end, Unroll unroll) {
  left.code().For(begin, end, unroll, [&](Index k) {
    Accumulate(left, right, k, /*subtracts=*/true);
  });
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
  const Unroll depth = UnrollIf(to.needs_unrolling() ||
                                left.cols() * most.rows * most.strips <= 64);
  code.ForSpans(0, to.padded_cols(), to.width(), most.strips, unroll,
                [&](Index col, int strips) {
                  code.ForSpans(0, to.rows(), 1, most.rows, unroll,
                                [&](Index row, int rows) {
                                  Tile tile(addend, row, col, {rows, strips});
                                  tile.Add(left, right, 0, left.cols(), depth);
                                  tile.Store(to);
                                });
                });
}

}  // namespace matlower::linalg
