#include "cc/linalg/code/copy.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "cc/emit/vector/memory_access.h"
#include "cc/emit/vector/reader.h"
#include "cc/emit/vector/shuffles.h"
#include "cc/emit/vector/view.h"
#include "llvm/Support/MathExtras.h"

namespace matlower::linalg {
namespace {

// Passes over at most this many strips, in all or in one band of rows, are
// written out.
constexpr int64_t kUnrolledStrips = 64;
constexpr int64_t kUnrolledBandStrips = 32;

// The emitter's view of memory from element (`row`, `col`) on. Its columns are
// our rows.
View ViewOf(const Matrix& matrix, Index row, Index col) {
  Code& code = matrix.code();
  const auto [storage_row, storage_col] = matrix.Locate(row, col);
  const auto [address, align] = matrix.Address(storage_row, storage_col, 1);
  const View view{.target = &code.target(),
                  .element = code.real(),
                  .row_step = kNextElement,
                  .col_step = {matrix.storage().pitch},
                  .base = address,
                  .element_bytes = code.ElementBytes(),
                  .align = align,
                  .alias_tags = matrix.storage().alias_tags};
  return matrix.is_transposed() ? view.Transposed() : view;
}

// Copies tiles of a few rows of one strip each. A whole tile is square where it
// has to be transposed.
class Copier {
 public:
  Copier(const Matrix& from, const Matrix& to, int width, StripMap map)
      : code_(to.code()), from_(from), to_(to), width_(width), map_(map) {}

  void Run(Part part) {
    const int64_t strips = llvm::divideCeilSigned(to_.cols(), width_);
    const bool unrolls = from_.needs_unrolling() || to_.needs_unrolling() ||
                         to_.rows() * strips <= kUnrolledStrips;
    // Only the tiles on the diagonal of a triangle need its masks.
    const bool has_sides =
        !unrolls && from_.Side(true) && from_.storage().width == width_;
    const int band =
        from_.is_transposed() || has_sides || part != Part::kAll ? width_ : 1;
    const Unroll across =
        UnrollIf(unrolls || (!has_sides && part == Part::kAll &&
                             band * strips <= kUnrolledBandStrips));
    const int64_t whole = to_.cols() / width_ * width_;
    const auto clipped = [&](Index col) {
      return to_.rows() <= whole
                 ? col
                 : code_.Choose(code_.Less(col, whole), col, whole);
    };
    const auto copy_band = [&](Index row, int rows) {
      const auto copy_tiles = [&](const Matrix& from, Index begin, Index end) {
        code_.For(
            begin, end, across,
            [&](Index col) { CopyTile(from, row, rows, col, width_); }, width_);
      };
      if (!has_sides && part == Part::kAll) {
        copy_tiles(from_, 0, whole);
      } else {
        if (part != Part::kUpper)
          copy_tiles(has_sides ? from_.Side(false) : from_, 0, clipped(row));
        code_.If(code_.Less(row, whole), Odds::kEven,
                 [&] { CopyTile(from_, row, rows, row, width_); });
        if (part != Part::kLower)
          copy_tiles(has_sides ? from_.Side(true) : from_, row + width_, whole);
      }
      if (whole == to_.cols()) return;
      code_.If(code_.Less(whole, part == Part::kLower ? row + 1 : whole + 1),
               Odds::kEven,
               [&] { CopyTile(from_, row, rows, whole, to_.cols() - whole); });
    };
    const int64_t edge = to_.rows() / band * band;
    code_.For(
        0, edge, UnrollIf(unrolls), [&](Index row) { copy_band(row, band); },
        band);
    if (edge != to_.rows()) copy_band(edge, to_.rows() - edge);
  }

 private:
  // The first `cols` lanes of a strip, in row `row` of a tile.
  Lanes LanesOf(int row, int cols) const {
    Lanes lanes = ColumnLanes(cols, 0, row);
    lanes.resize(width_);
    return lanes;
  }

  void CopyTile(const Matrix& from, Index row, int rows, Index col, int cols) {
    const Values strips = ReadTile(from, row, rows, col, cols);
    for (int r = 0; r < rows; ++r) {
      const Num strip(code_, strips[r]);
      Write(row + r, col, cols, map_ ? map_(row + r, col, strip) : strip);
    }
  }

  Values ReadTile(const Matrix& from, Index row, int rows, Index col,
                  int cols) {
    const Matrix across = from.Transposed();
    Values strips;
    if (from.width() == width_) {
      for (int r = 0; r < rows; ++r)
        strips.push_back(from.Strip(row + r, col).value());
    } else if (from.is_in_memory() && width_ > 1) {
      strips = Read(ViewOf(from, row, col), rows, cols);
    } else if (across.width() == width_ && width_ > 1) {
      Values columns;
      std::vector<Lanes> layout;
      for (int c = 0; c < cols; ++c) {
        columns.push_back(across.Strip(col + c, row).value());
        layout.push_back(ColumnLanes(width_, 0, c));
      }
      const RegisterSet registers(columns, layout, width_);
      strips = Read({.target = &code_.target(),
                     .element = code_.real(),
                     .row_step = {width_},
                     .col_step = kNextElement,
                     .registers = &registers},
                    rows, cols);
    } else {
      for (int r = 0; r < rows; ++r)
        strips.push_back(Pack(from, row + r, col, cols));
    }
    if (width_ == 1 || to_.width() != width_) return strips;
    for (llvm::Value*& strip : strips)
      strip = WithZeroPadding(strip, cols, /*is_loaded=*/from.is_in_memory() &&
                                               !from.is_transposed());
    return strips;
  }

  // The back end would clear the end of a 512-bit load with an expanding move,
  // which is slow on Zen. So the mask is hidden from it.
  llvm::Value* WithZeroPadding(llvm::Value* strip, int cols, bool is_loaded) {
    llvm::IRBuilderBase& builder = code_.builder();
    if (!is_loaded || cols == width_ || width_ * code_.ElementBytes() < 64)
      return ZeroPadding(builder, strip, LanesOf(0, cols));
    const Num ones(code_, ZeroPadding(builder, code_.Real(1, width_).value(),
                                      LanesOf(0, cols)));
    return Select(Fenced(ones) > 0, Num(code_, strip), 0).value();
  }

  Values Read(const View& view, int rows, int cols) {
    Reader reader(code_.builder(), view, rows);
    Values strips;
    for (int r = 0; r < rows; ++r)
      strips.push_back(reader.Read(LanesOf(r, cols)));
    return strips;
  }

  llvm::Value* Pack(const Matrix& from, Index row, Index col, int cols) {
    if (width_ == 1) return from(row, col).value();
    llvm::Value* strip = code_.Real(0, width_).value();
    for (int c = 0; c < cols; ++c) {
      strip = code_.builder().CreateInsertElement(
          strip, from(row, col + c).value(), c);
    }
    return strip;
  }

  void Write(Index row, Index col, int cols, Num strip) {
    if (to_.width() == width_) return to_.SetStrip(row, col, strip);
    if (to_.is_in_memory() && width_ > 1) {
      const View view = ViewOf(to_, row, col);
      return StoreLanes(code_.builder(), view, view.At(LanesOf(0, cols)),
                        strip.value());
    }
    for (int c = 0; c < cols; ++c) to_.Set(row, col + c, Lane(strip, c));
  }

  Code& code_;
  const Matrix& from_;
  const Matrix& to_;
  int width_;
  StripMap map_;
};

}  // namespace

void Copy(const Matrix& from, const Matrix& to, Part part, StripMap map) {
  // Stores follow the rows of the storage.
  if (to.is_transposed()) return Copy(from.Transposed(), to.Transposed());
  int width = to.width();
  if (width == 1 && part == Part::kAll && !map && to.is_in_memory())
    width = std::max(from.width(), from.Transposed().width());
  Copier(from, to, width, map).Run(part);
}

void ForEachStrip(const Matrix& matrix,
                  llvm::function_ref<void(Index, Index)> visit) {
  Code& code = matrix.code();
  const bool unrolls =
      matrix.needs_unrolling() || matrix.rows() * matrix.strips() <= 16;
  code.For(0, matrix.rows(), UnrollIf(unrolls), [&](Index row) {
    code.For(
        0, matrix.padded_cols(),
        UnrollIf(unrolls || matrix.strips() <= kUnrolledBandStrips),
        [&](Index col) { visit(row, col); }, matrix.width());
  });
}

void Update(const Matrix& matrix, StripMap map) {
  ForEachStrip(matrix, [&](Index row, Index col) {
    matrix.SetStrip(row, col, map(row, col, matrix.Strip(row, col)));
  });
}

}  // namespace matlower::linalg
