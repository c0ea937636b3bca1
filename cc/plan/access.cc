#include "cc/plan/access.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "llvm/ADT/BitVector.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

constexpr size_t kMaxPatches = 16;

// Whether `window` over `extent` stays in the rectangle `bounds` at `corner`.
bool Inside(const Window& window, Shape extent, Coord corner, Shape bounds) {
  const auto within = [&](int64_t start, int64_t per_row, int64_t per_col,
                          int64_t limit) {
    const int64_t down = per_row * (extent.rows - 1);
    const int64_t across = per_col * (extent.cols - 1);
    const int64_t low =
        std::min<int64_t>(down, 0) + std::min<int64_t>(across, 0);
    const int64_t high = down + across - low;
    return start + low >= 0 && start + high < limit;
  };
  return within(window.origin.row - corner.row, window.per_row.row,
                window.per_col.row, bounds.rows) &&
         within(window.origin.col - corner.col, window.per_row.col,
                window.per_col.col, bounds.cols);
}

// The two ways to move `step` lanes: down the rows, or up them.
std::array<Coord, 2> Moves(int64_t step, int64_t rows) {
  const int64_t cols = llvm::divideFloorSigned(step, rows);
  const int64_t down = step - cols * rows;
  return {Coord{down, cols}, Coord{down - rows, cols + 1}};
}

// Covers a mask with rectangles, growing each one down and then right.
class MaskCover {
 public:
  MaskCover(llvm::ArrayRef<int> mask, int64_t input_lanes, Shape shape)
      : mask_(mask),
        input_lanes_(input_lanes),
        shape_(shape),
        covered_(mask.size()) {}

  std::optional<Rearrangement> Run() {
    Rearrangement result{shape_, {}};
    for (int64_t lane = 0; lane < shape_.size(); ++lane) {
      if (covered_[lane] || mask_[lane] < 0) continue;
      if (result.patches.size() == kMaxPatches) return std::nullopt;
      result.patches.push_back(Grow(lane));
    }
    return result;
  }

 private:
  Patch Grow(int64_t first) {
    const Coord origin{first % shape_.rows, first / shape_.rows};
    const int64_t input = mask_[first] / input_lanes_;
    const auto step_to = [&](int64_t lane) -> int64_t {
      return lane < shape_.size() ? mask_[lane] - mask_[first] : 0;
    };
    const int64_t row_step = step_to(first + 1);
    const int64_t col_step = step_to(first + shape_.rows);
    const auto fits = [&](int64_t row, int64_t col) {
      const int64_t lane = first + row + col * shape_.rows;
      return !covered_[lane] && mask_[lane] >= 0 &&
             mask_[lane] / input_lanes_ == input &&
             mask_[lane] == mask_[first] + row * row_step + col * col_step;
    };
    Shape extent{1, 1};
    while (origin.row + extent.rows < shape_.rows && fits(extent.rows, 0)) {
      ++extent.rows;
    }
    for (; origin.col + extent.cols < shape_.cols; ++extent.cols) {
      int64_t row = 0;
      while (row < extent.rows && fits(row, extent.cols)) ++row;
      if (row < extent.rows) break;
    }
    for (int64_t col = 0; col < extent.cols; ++col) {
      const int64_t start = first + col * shape_.rows;
      covered_.set(start, start + extent.rows);
    }
    return {
        origin, static_cast<unsigned>(input),
        Access::Of(extent, mask_[first] % input_lanes_, row_step, col_step)};
  }

  llvm::ArrayRef<int> mask_;
  int64_t input_lanes_;
  Shape shape_;
  llvm::BitVector covered_;
};

// The length of the arithmetic sequence that starts `mask`.
int64_t FirstRun(llvm::ArrayRef<int> mask) {
  size_t length = std::min<size_t>(2, mask.size());
  while (length < mask.size() &&
         mask[length] - mask[length - 1] == mask[1] - mask[0]) {
    ++length;
  }
  return static_cast<int64_t>(length);
}

}  // namespace

Access Access::Of(Shape extent, int64_t offset, int64_t row_step,
                  int64_t col_step) {
  return {extent, offset, extent.rows > 1 ? row_step : 0,
          extent.cols > 1 ? col_step : 0};
}

std::optional<Window> Unflatten(const Access& access, Shape source) {
  const Coord origin = Moves(access.offset, source.rows)[0];
  for (const Coord per_row : Moves(access.row_step, source.rows)) {
    for (const Coord per_col : Moves(access.col_step, source.rows)) {
      const Window window{origin, per_row, per_col};
      if (Inside(window, access.extent, {}, source)) return window;
    }
  }
  return std::nullopt;
}

std::optional<Patch> Rearrangement::Through(const Access& access) const {
  const std::optional<Window> window = Unflatten(access, shape);
  if (!window) return std::nullopt;
  for (const Patch& patch : patches) {
    if (!Inside(*window, access.extent, patch.origin, patch.access.extent)) {
      continue;
    }
    const Access& inner = patch.access;
    const int64_t offset = inner.Lane({window->origin.row - patch.origin.row,
                                       window->origin.col - patch.origin.col});
    return Patch{{},
                 patch.input,
                 Access::Of(access.extent, offset,
                            inner.Lane(window->per_row) - inner.offset,
                            inner.Lane(window->per_col) - inner.offset)};
  }
  return std::nullopt;
}

Rearrangement TransposeOf(Shape input) {
  const Access access = input.IsVector() ? Access::Whole(RowAsColumn(input))
                                         : Access::Whole(input).Transposed();
  return {access.extent, {Patch{{}, 0, access}}};
}

std::optional<Rearrangement> SplitMask(llvm::ArrayRef<int> mask,
                                       int64_t input_lanes, Shape likely) {
  const auto lanes = static_cast<int64_t>(mask.size());
  std::optional<Rearrangement> best;
  // One column is tried first because any access can pass through it.
  for (const int64_t rows : {lanes, likely.rows, FirstRun(mask)}) {
    if (lanes % rows != 0) continue;
    std::optional<Rearrangement> cover =
        MaskCover(mask, input_lanes, {rows, lanes / rows}).Run();
    if (cover && (!best || cover->patches.size() < best->patches.size())) {
      best = std::move(cover);
    }
    if (best && best->patches.size() <= 1) break;
  }
  return best;
}

}  // namespace matlower
