// The matrices of generated code, wherever they live.

#ifndef MATLOWER_CC_LINALG_CODE_MATRIX_H_
#define MATLOWER_CC_LINALG_CODE_MATRIX_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "cc/ir/matrix_ops.h"
#include "cc/linalg/code/code.h"
#include "cc/linalg/code/num.h"

namespace matlower::linalg {

enum class Home : uint8_t {
  // In variables, so every index must be known.
  kRegisters,
  kMemory,
};

inline Home RegistersIf(bool condition) {
  return condition ? Home::kRegisters : Home::kMemory;
}

// What a matrix and its views share. Its rows are cut into strips of `width`
// elements, and are padded to whole strips.
struct Storage {
  Code* code = nullptr;
  Shape shape;
  int width = 1;

  // Exactly one of these is set.
  llvm::Value* base = nullptr;
  std::vector<Var> strips;
  std::function<Num(Index, Index)> compute;

  // Optional for `compute`: the same, for strips wholly on one side of the
  // diagonal.
  std::shared_ptr<Storage> below;
  std::shared_ptr<Storage> above;

  // The rest is for memory. `pitch` is the number of elements between rows.
  int64_t pitch = 0;
  llvm::Align align;
  llvm::AAMDNodes alias_tags = llvm::AAMDNodes();
  Scratch::Buffer buffer;
  // Its whole numbers lie there as i32.
  bool holds_integers = false;
};

// A handle: copies and views share their elements.
class Matrix {
 public:
  // No matrix.
  Matrix() = default;
  // Memory starts out undefined, and registers as zeros.
  Matrix(Code& code, Shape shape, int width, Home home);

  // A row of `size` elements.
  static Matrix Row(Code& code, int64_t size, Home home, int width = 1) {
    return {code, {1, size}, width, home};
  }
  // Memory that is not ours, row by row. It is not padded, so its width is 1.
  static Matrix At(Code& code, llvm::Value* base, Shape shape, int64_t pitch,
                   llvm::Align align,
                   const llvm::AAMDNodes& alias_tags = llvm::AAMDNodes());
  // A row of i32 that is read and written as reals.
  static Matrix OfIntegers(Code& code, llvm::Value* base, int64_t size,
                           llvm::Align align);
  // Each read emits `strip(row, first column)`.
  static Matrix Computed(Code& code, Shape shape, int width,
                         std::function<Num(Index, Index)> strip);
  // Takes the elements of `below` and `above`, which start where their storage
  // does, on their sides of the diagonal. `diagonal` is a row vector of their
  // width.
  static Matrix Triangles(const Matrix& below, const Matrix& diagonal,
                          const Matrix& above);
  static Matrix Zeros(Code& code, Shape shape, int width);
  static Matrix Identity(Code& code, Shape shape, int width);
  static Matrix Scalar(Num value);

  explicit operator bool() const { return storage_ != nullptr; }
  Code& code() const { return *storage_->code; }
  const Storage& storage() const { return *storage_; }
  Shape shape() const { return shape_; }
  int64_t rows() const { return shape_.rows; }
  int64_t cols() const { return shape_.cols; }
  // A strip starts at a multiple of this.
  int width() const {
    return is_elementwise_ || is_transposed_ ? 1 : storage_->width;
  }
  int64_t strips() const { return (cols() + width() - 1) / width(); }
  int64_t padded_cols() const { return strips() * width(); }
  bool is_in_memory() const { return storage_->base != nullptr; }
  bool is_transposed() const { return is_transposed_; }
  // Whether this is all of a scratch buffer, row by row.
  bool IsWholeBuffer() const;
  // Whether every index must be known.
  bool needs_unrolling() const { return needs_unrolling_; }

  Num operator()(Index row, Index col) const;
  Num operator()(Index col) const { return (*this)(0, col); }
  Num Strip(Index row, Index col) const;
  void Set(Index row, Index col, Num element) const;
  void Set(Index col, Num element) const { Set(0, col, element); }
  void SetStrip(Index row, Index col, Num strip) const;

  // These views have a width of 1. Transposing again brings the strips back.
  Matrix Elements() const;
  Matrix Transposed() const;
  Matrix ColumnsReversed() const;
  // These keep their strips, unless `col` is in the middle of one.
  Matrix RowsReversed() const;
  Matrix Block(Index row, Index col, Shape shape) const;
  // For memory that is not ours: keeps `buffer` from other uses, or lets rows
  // be written in whole strips of `width`.
  Matrix Holding(Scratch::Buffer buffer) const;
  Matrix PaddedTo(int width) const;
  // The same elements, for a rare path. LLVM then loads them again, and doesn't
  // keep the common path's in registers.
  Matrix Afresh() const;
  // For the result of `Triangles`, or its transpose: one side's matrix.
  // Otherwise there is none.
  Matrix Side(bool is_above) const;
  // For a computed matrix that reads `sources`.
  Matrix Reading(llvm::ArrayRef<Matrix> sources) const;

  // Where an element of the view lies in the storage.
  std::pair<Index, Index> Locate(Index row, Index col) const;
  // For memory: the address of the storage's element, and its alignment.
  std::pair<llvm::Value*, llvm::Align> Address(Index row, Index col,
                                               int width) const;

 private:
  explicit Matrix(Storage storage);

  Num Load(Index row, Index col, int width) const;
  void Store(Index row, Index col, int width, Num value) const;

  std::shared_ptr<Storage> storage_;
  Shape shape_;
  // The view's first element, and its directions, in the storage.
  Index row_;
  Index col_;
  bool reverses_rows_ = false;
  bool reverses_cols_ = false;
  bool is_transposed_ = false;
  bool is_elementwise_ = false;
  bool needs_unrolling_ = false;
};

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_CODE_MATRIX_H_
