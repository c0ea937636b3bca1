#include "cc/linalg/algorithms/triangular.h"

#include <algorithm>
#include <cstdint>

#include "cc/linalg/code/copy.h"
#include "llvm/Support/MathExtras.h"

namespace matlower::linalg {
namespace {

// Right-hand sides of at most this many strips in all stay in registers.
constexpr int64_t kMaxRegisterStrips = 16;

}  // namespace

Matrix NewRightSides(Code& code, Shape shape) {
  const int width = code.WidthFor(shape.cols);
  const int64_t strips = llvm::divideCeilSigned(shape.cols, width);
  return {code, shape, width,
          RegistersIf(shape.rows * strips <= kMaxRegisterStrips)};
}

Matrix CopyRightSides(const Matrix& b) {
  Matrix x = NewRightSides(b.code(), b.shape());
  Copy(b, x);
  return x;
}

void Substitute(const Matrix& t, const Diagonal& diagonal, Tile& tile) {
  const auto [rows, strips] = tile.size();
  for (int r = 0; r < rows; ++r) {
    if (diagonal.values) {
      const Num value = diagonal.values(tile.Row(r));
      for (int s = 0; s < strips; ++s) tile(r, s) *= value;
    }
    for (int below = r + 1; below < rows; ++below) {
      const Num factor = t(tile.Row(below), tile.Row(r));
      for (int s = 0; s < strips; ++s) tile(below, s) -= tile(r, s) * factor;
    }
  }
}

void SolveTile(const Matrix& t, const Diagonal& diagonal, const Matrix& x,
               Tile& tile, Unroll unroll) {
  tile.Subtract(t, x, 0, tile.Row(0), unroll);
  Substitute(t, diagonal, tile);
  tile.Store(x);
}

void SolveLower(const Matrix& t, const Diagonal& diagonal, const Matrix& x,
                const Matrix& weights) {
  Code& code = x.code();
  const int64_t n = x.rows();
  TileSize most = BestTileSize(code, n, x.strips());
  const bool unrolls_rows =
      x.needs_unrolling() || t.needs_unrolling() ||
      (diagonal.values && diagonal.values.needs_unrolling()) ||
      (weights && weights.needs_unrolling());
  // Each strip of a tile would be another copy of the code.
  if (unrolls_rows && !x.needs_unrolling()) most = {code.registers() - 2, 1};
  const Unroll unroll = UnrollIf(unrolls_rows);
  const auto solve_strips = [&](Index col, int strips) {
    code.ForSpans(0, n, 1, most.rows, unroll, [&](Index row, int rows) {
      Tile tile(x, row, col, {rows, strips});
      for (int r = 0; weights && r < rows; ++r) {
        const Num weight = weights(row + r);
        for (int s = 0; s < strips; ++s) tile(r, s) *= weight;
      }
      SolveTile(t, diagonal, x, tile, unroll);
    });
  };
  code.ForSpans(0, x.padded_cols(), x.width(), most.strips,
                UnrollIf(x.needs_unrolling()), solve_strips);
}

void SolveUpper(const Matrix& t, const Diagonal& diagonal, const Matrix& x,
                const Matrix& weights) {
  SolveLower(t.RowsReversed().ColumnsReversed(), diagonal.Reversed(),
             x.RowsReversed(), weights ? weights.ColumnsReversed() : weights);
}

Diagonal DiagonalOf(const Matrix& t, const Matrix& x) {
  Code& code = t.code();
  const bool is_small = x.needs_unrolling() || t.needs_unrolling();
  const Matrix reciprocals = Matrix::Row(code, t.rows(), RegistersIf(is_small));
  code.For(0, t.rows(), UnrollIf(is_small),
           [&](Index i) { reciprocals.Set(i, 1 / t(i, i)); });
  return {reciprocals};
}

Num FirstZeroOnDiagonal(const Matrix& t) {
  Code& code = t.code();
  const int64_t size = std::min(t.rows(), t.cols());
  Var first(code.Real(0));
  code.ForDown(0, size, UnrollIf(t.needs_unrolling()), [&](Index i) {
    code.If(t(i, i) == 0, Odds::kRare, [&] { first = code.RealOf(i + 1); });
  });
  return first;
}

}  // namespace matlower::linalg
