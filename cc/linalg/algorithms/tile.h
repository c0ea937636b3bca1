// A block of a matrix in registers, and the products that are summed into it.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_TILE_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_TILE_H_

#include <cstdint>

#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

struct TileSize {
  int rows;
  int strips;
};

// The size that covers `rows` by `strips` with the fewest cycles of products.
TileSize BestTileSize(const Code& code, int64_t rows, int64_t strips);

class Tile {
 public:
  // Loads the block of `from` that starts at (`row`, `col`).
  Tile(const Matrix& from, Index row, Index col, TileSize size);

  TileSize size() const { return size_; }
  Index Row(int r) const { return row_ + r; }
  Index Col(int strip) const { return col_ + strip * width_; }
  Var& operator()(int r, int strip) { return sums_[r * size_.strips + strip]; }

  // Adds or subtracts left(i, k) * right(k, j), for k in [`begin`, `end`).
  void Accumulate(const Matrix& left, const Matrix& right, Index begin,
                  Index end, Unroll unroll, bool subtracts);
  void Subtract(const Matrix& left, const Matrix& right, Index begin, Index end,
                Unroll unroll) {
    Accumulate(left, right, begin, end, unroll, /*subtracts=*/true);
  }

  void Store(const Matrix& to);

 private:
  void AddTerm(const Matrix& left, const Matrix& right, Index k,
               bool subtracts);

  Index row_;
  Index col_;
  int width_;
  TileSize size_;
  llvm::SmallVector<Var> sums_;
};

// `to` = `addend` + `left` * `right`, where `to` is neither factor.
void MultiplyAdd(const Matrix& left, const Matrix& right, const Matrix& addend,
                 const Matrix& to);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_TILE_H_
