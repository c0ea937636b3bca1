// A rectangle of elements, wherever they live, as emitted code reaches them.

#ifndef MATLOWER_CC_EMIT_VECTOR_VIEW_H_
#define MATLOWER_CC_EMIT_VECTOR_VIEW_H_

#include <cstdint>
#include <optional>

#include "cc/emit/vector/shuffles.h"
#include "cc/plan/registers.h"
#include "cc/target/target.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Metadata.h"

namespace matlower {

// A distance of `elements` plus `strides` times a run-time stride.
struct Offset {
  int64_t elements = 0;
  int64_t strides = 0;

  Offset operator+(Offset other) const {
    return {elements + other.elements, strides + other.strides};
  }
  Offset operator*(int64_t count) const {
    return {elements * count, strides * count};
  }
  auto operator<=>(const Offset&) const = default;
};

inline constexpr Offset kNextElement{1, 0};

// Where each lane of a register is. Padding is nowhere.
using Offsets = llvm::SmallVector<std::optional<Offset>, 16>;

struct View {
  const Target* target = nullptr;
  llvm::Type* element = nullptr;
  Offset start;
  Offset row_step;
  Offset col_step;

  // Exactly one of these is set.
  llvm::Value* splat = nullptr;
  const RegisterSet* registers = nullptr;
  llvm::Value* base = nullptr;

  // The rest is for memory.
  int64_t element_bytes = 0;
  llvm::Value* stride_bytes = nullptr;  // i64
  llvm::Align align;
  bool is_volatile = false;
  llvm::AAMDNodes alias_tags = llvm::AAMDNodes();
  // Rows of padding after each column's last, free to be read and written.
  int64_t spare_rows = 0;
  // Whatever lies between two of the elements may be read.
  bool gapless = false;
  // The memory is unlikely to have just been stored, as in Matrix.
  bool is_old = false;
  // If not 0, this many elements from `base` on are the whole matrix.
  int64_t dense_size = 0;

  Offset At(Coord at) const {
    return start + row_step * at.row + col_step * at.col;
  }
  Offsets At(const Lanes& lanes) const;
  // Whether a row is contiguous and a column is not.
  bool IsStrided() const {
    return col_step == kNextElement && row_step != Offset{} &&
           row_step != kNextElement;
  }
  // Whether adjacent elements can be accessed as one vector.
  bool IsVectorizable() const;
  View Transposed() const;
  // The view from `count` times `step` further on. `count` is an i64, and must
  // be a constant unless the view is of memory.
  View Advanced(llvm::IRBuilderBase& builder, llvm::Value* count,
                Offset step) const;
  // The view from element (`row`, `col`) on.
  View Shifted(llvm::IRBuilderBase& builder, llvm::Value* row,
               llvm::Value* col) const;
  llvm::Value* Address(llvm::IRBuilderBase& builder, Offset offset) const;
  llvm::Align AlignAt(Offset offset) const;
};

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_VECTOR_VIEW_H_
