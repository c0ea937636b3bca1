// Affine maps from a rectangle to the lanes of a matrix. Transposes, slices,
// broadcasts and reshapes are all of this form, so none has to move data.

#ifndef MATLOWER_CC_PLAN_ACCESS_H_
#define MATLOWER_CC_PLAN_ACCESS_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>

#include "cc/ir/matrix_ops.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

namespace matlower {

struct Coord {
  int64_t row = 0;
  int64_t col = 0;
  auto operator<=>(const Coord&) const = default;
};

// Element (r, c) of `extent` is lane `offset + r * row_step + c * col_step`.
// A step along an axis of length 1 is 0, so that equal maps compare equal.
struct Access {
  Shape extent;
  int64_t offset = 0;
  int64_t row_step = 0;
  int64_t col_step = 0;

  static Access Of(Shape extent, int64_t offset, int64_t row_step,
                   int64_t col_step);
  // Every lane in order.
  static Access Whole(Shape shape) { return Of(shape, 0, 1, shape.rows); }

  int64_t Lane(Coord at) const {
    return offset + at.row * row_step + at.col * col_step;
  }
  Access Transposed() const {
    return {extent.Transposed(), offset, col_step, row_step};
  }
  // Whether the lanes are evenly spaced, from each column to the next too.
  bool IsLinear() const {
    return extent.cols == 1 || col_step == row_step * extent.rows;
  }
  // The same lanes in the same order. The access must be linear.
  Access Reshaped(Shape shape) const {
    return Of(shape, offset, row_step, row_step * shape.rows);
  }
  bool IsInOrder() const { return *this == Whole(extent); }
  // Whether a column's elements are neither adjacent nor all the same.
  bool IsStrided() const { return row_step != 0 && row_step != 1; }
  bool Repeats() const {
    return (extent.rows > 1 && row_step == 0) ||
           (extent.cols > 1 && col_step == 0);
  }
  bool operator==(const Access&) const = default;
};

// The lowest and the highest of some lanes.
struct LaneRange {
  int64_t low = std::numeric_limits<int64_t>::max();
  int64_t high = -1;

  void Add(LaneRange other) {
    *this = {std::min(low, other.low), std::max(high, other.high)};
  }
  bool Meets(LaneRange other) const {
    return low <= other.high && other.low <= high;
  }
};

// A row is planned as a column, so that vectors run along it.
inline Shape RowAsColumn(Shape shape) {
  return shape.rows == 1 ? shape.Transposed() : shape;
}

// An access in the rows and columns of the matrix that it reads.
struct Window {
  Coord origin;
  Coord per_row;
  Coord per_col;
};

// Fails where the access runs on from one column of `source` into the next.
std::optional<Window> Unflatten(const Access& access, Shape source);

// A rectangle of a rearranged matrix that is an affine view of one input.
struct Patch {
  Coord origin;
  unsigned input = 0;
  Access access;
  bool operator==(const Patch&) const = default;
};

// A transpose or shuffle, as rectangles. Lanes in none of them are poison.
struct Rearrangement {
  Shape shape;
  llvm::SmallVector<Patch, 1> patches;

  // What `access` to the result reads, if it stays within one patch.
  std::optional<Patch> Through(const Access& access) const;
};

Rearrangement TransposeOf(Shape input);

// Fails where a shuffle's mask is more than a few rectangles. `likely` is the
// first shape to try.
std::optional<Rearrangement> SplitMask(llvm::ArrayRef<int> mask,
                                       int64_t input_lanes, Shape likely);

}  // namespace matlower

#endif  // MATLOWER_CC_PLAN_ACCESS_H_
