#include "cc/linalg/algorithms/triangular.h"

#include <algorithm>
#include <cstdint>

#include "cc/linalg/code/copy.h"
#include "llvm/Support/MathExtras.h"

namespace matlower::linalg {
namespace {

// The most multiplies of a substitution that are written out.
constexpr int64_t kUnrolledMultiplies = 140;

bool IsShort(int64_t rows, int64_t strips) {
  return rows * (rows + 1) / 2 * strips <= kUnrolledMultiplies;
}

}  // namespace

Matrix NewRightSides(Code& code, Shape shape) {
  const int width = code.WidthFor(shape.cols);
  const int64_t strips = llvm::divideCeilSigned(shape.cols, width);
  return {
      code, shape, width,
      RegistersIf(IsShort(shape.rows, strips) && shape.rows * strips <= 32)};
}

Matrix CopyRightSides(const Matrix& b) {
  Matrix x = NewRightSides(b.code(), b.shape());
  Copy(b, x);
  return x;
}

void SolveTile(const Matrix& t, const Diagonal& diagonal, const Matrix& x,
               Tile& tile, Unroll unroll) {
  const auto [rows, strips] = tile.size();
  tile.Subtract(t, x, 0, tile.Row(0), unroll);
  for (int r = 0; r < rows; ++r) {
    if (diagonal.values) {
      const Num value = diagonal.values(tile.Row(r));
      for (int s = 0; s < strips; ++s)
        tile(r, s) = diagonal.divides ? tile(r, s) / value : tile(r, s) * value;
    }
    for (int below = r + 1; below < rows; ++below) {
      const Num factor = t(tile.Row(below), tile.Row(r));
      for (int s = 0; s < strips; ++s) tile(below, s) -= tile(r, s) * factor;
    }
  }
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
      (weights && weights.needs_unrolling()) || IsShort(n, 1);
  if (unrolls_rows && !x.needs_unrolling()) {
    // Each strip of a tile is another copy of the code.
    while (most.strips > 1 &&
           (!IsShort(n, most.strips) || x.strips() % most.strips))
      --most.strips;
    most.rows = (code.registers() - 1) / most.strips - 1;
  }
  most = {most.rows, most.strips};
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
