#include "cc/linalg/code/matrix.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <tuple>
#include <utility>

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

namespace matlower::linalg {
namespace {

// Rows that are a multiple of this apart crowd into a few sets of the cache.
constexpr int64_t kAliasingBytes = 512;

Storage NewStorage(Code& code, Shape shape, int width, Home home) {
  Storage storage{.code = &code, .shape = shape, .width = width};
  storage.pitch = static_cast<int64_t>(llvm::alignTo(shape.cols, width));
  if (home == Home::kRegisters) {
    for (int64_t i = 0; i < shape.rows * storage.pitch; i += width)
      storage.strips.emplace_back(code.Real(0, width));
    return storage;
  }
  if (shape.rows > 8 &&
      storage.pitch * code.ElementBytes() % kAliasingBytes == 0)
    storage.pitch += width;
  storage.buffer =
      code.scratch().Take(shape.rows * storage.pitch * code.ElementBytes());
  storage.base = *storage.buffer;
  storage.align = code.scratch().align();
  return storage;
}

llvm::Type* StoredType(const Storage& storage, int width) {
  llvm::Type* type = storage.code->StripType(width);
  return storage.holds_integers
             ? type->getWithNewType(storage.code->builder().getInt32Ty())
             : type;
}

Var& StripOf(Storage& storage, Index row, Index col) {
  // A wrong choice of home would otherwise give wrong code silently.
  if (!row.is_known() || !col.is_known())
    llvm::report_fatal_error("matlower: registers need a known index");
  return storage.strips.at((row.offset() * storage.pitch + col.offset()) /
                           storage.width);
}

}  // namespace

Matrix::Matrix(Storage storage)
    : storage_(std::make_shared<Storage>(std::move(storage))),
      shape_(storage_->shape),
      needs_unrolling_(!storage_->strips.empty()) {}

Matrix::Matrix(Code& code, Shape shape, int width, Home home)
    : Matrix(NewStorage(code, shape, width, home)) {}

Matrix Matrix::At(Code& code, llvm::Value* base, Shape shape, int64_t pitch,
                  llvm::Align align, const llvm::AAMDNodes& alias_tags) {
  return Matrix(Storage{.code = &code,
                        .shape = shape,
                        .base = base,
                        .pitch = pitch,
                        .align = align,
                        .alias_tags = alias_tags});
}

Matrix Matrix::OfIntegers(Code& code, llvm::Value* base, int64_t size,
                          llvm::Align align) {
  Matrix row = At(code, base, {1, size}, size, align);
  row.storage_->holds_integers = true;
  return row;
}

Matrix Matrix::Computed(Code& code, Shape shape, int width,
                        std::function<Num(Index, Index)> strip) {
  return Matrix(Storage{.code = &code,
                        .shape = shape,
                        .width = width,
                        .compute = std::move(strip)});
}

Matrix Matrix::Triangles(const Matrix& below, const Matrix& diagonal,
                         const Matrix& above) {
  Code& code = above.code();
  const int width = above.width();
  const auto strip = [=, &code](Index row, Index col) {
    // Strips that no lane takes are not read.
    Num result = 0;
    for (const auto& [is_taken, source, source_row] :
         {std::tuple(!code.ColumnsFrom(col, width, row), below, row),
          std::tuple(code.ColumnIs(col, width, row), diagonal, Index(0)),
          std::tuple(code.ColumnsFrom(col, width, row + 1), above, row)}) {
      if (is_taken.Is(0)) continue;
      const Num taken = source.Strip(source_row, col);
      result =
          result.code() == nullptr ? taken : Select(is_taken, taken, result);
    }
    return result;
  };
  Matrix matrix = Computed(code, above.shape(), width, strip)
                      .Reading({below, diagonal, above});
  matrix.storage_->below = below.storage_;
  matrix.storage_->above = above.storage_;
  return matrix;
}

Matrix Matrix::Side(bool is_above) const {
  Matrix view = *this;
  view.storage_ =
      is_above != is_transposed_ ? storage_->above : storage_->below;
  return view;
}

Matrix Matrix::Zeros(Code& code, Shape shape, int width) {
  return Computed(code, shape, width, [](Index, Index) { return 0; });
}

Matrix Matrix::Identity(Code& code, Shape shape, int width) {
  const Matrix zeros = Zeros(code, shape, width);
  return Triangles(
      zeros,
      Computed(code, {1, shape.cols}, width, [](Index, Index) { return 1; }),
      zeros);
}

Matrix Matrix::Scalar(Num value) {
  return Computed(*value.code(), {1, 1}, 1,
                  [value](Index, Index) { return value; });
}

std::pair<Index, Index> Matrix::Locate(Index row, Index col) const {
  if (is_transposed_) std::swap(row, col);
  row = reverses_rows_ ? row_ - row : row_ + row;
  return {row, reverses_cols_ ? col_ - col : col_ + col};
}

std::pair<llvm::Value*, llvm::Align> Matrix::Address(Index row, Index col,
                                                     int width) const {
  const auto bytes = static_cast<int64_t>(
      StoredType(*storage_, 1)->getPrimitiveSizeInBits() / 8);
  const int64_t row_bytes = storage_->pitch * bytes;
  llvm::Value* address = storage_->base;
  if (!col.is_known()) address = code().Advance(address, col.base(), bytes);
  if (!row.is_known()) address = code().Advance(address, row.base(), row_bytes);
  const int64_t offset = row.offset() * row_bytes + col.offset() * bytes;
  if (offset != 0) {
    address = code().builder().CreatePtrAdd(address,
                                            code().builder().getInt64(offset));
  }
  return {address, llvm::commonAlignment(storage_->align, width * bytes)};
}

Num Matrix::Load(Index row, Index col, int width) const {
  std::tie(row, col) = Locate(row, col);
  if (is_in_memory()) {
    const auto [address, align] = Address(row, col, width);
    llvm::LoadInst* load = code().builder().CreateAlignedLoad(
        StoredType(*storage_, width), address, align);
    load->setAAMetadata(storage_->alias_tags);
    return {code(), storage_->holds_integers ? code().builder().CreateSIToFP(
                                                   load, code().StripType())
                                             : load};
  }
  const Index start = width == 1 ? col.RoundedDown(storage_->width) : col;
  const Num strip = storage_->compute ? storage_->compute(row, start)
                                      : Num(StripOf(*storage_, row, start));
  if (width == storage_->width)
    return {code(), strip.As(code(), code().StripType(width))};
  return {code(), code().builder().CreateExtractElement(
                      strip.As(code(), code().StripType(storage_->width)),
                      (col - start).Emit(code()))};
}

void Matrix::Store(Index row, Index col, int width, Num value) const {
  std::tie(row, col) = Locate(row, col);
  llvm::Value* stored = value.As(code(), code().StripType(width));
  if (is_in_memory()) {
    const auto [address, align] = Address(row, col, width);
    // The back end would make a masked store of a blend with the old value, and
    // AVX's are slow.
    if (llvm::isa<llvm::SelectInst>(stored) && stored->getType()->isVectorTy())
      stored =
          code().builder().CreateArithmeticFence(stored, stored->getType());
    if (storage_->holds_integers)
      stored = code().builder().CreateFPToSI(stored, StoredType(*storage_, 1));
    code()
        .builder()
        .CreateAlignedStore(stored, address, align)
        ->setAAMetadata(storage_->alias_tags);
    return;
  }
  Var& strip = StripOf(*storage_, row, col);
  if (width != storage_->width) {
    stored = code().builder().CreateInsertElement(
        Num(strip).value(), stored, col.offset() % storage_->width);
  }
  strip = Num(code(), stored);
}

Num Matrix::operator()(Index row, Index col) const { return Load(row, col, 1); }

Num Matrix::Strip(Index row, Index col) const {
  return Load(row, col, width());
}

void Matrix::Set(Index row, Index col, Num element) const {
  Store(row, col, 1, element);
}

void Matrix::SetStrip(Index row, Index col, Num strip) const {
  Store(row, col, width(), strip);
}

Matrix Matrix::Elements() const {
  Matrix view = *this;
  view.is_elementwise_ = true;
  return view;
}

Matrix Matrix::Transposed() const {
  Matrix view = *this;
  view.shape_ = shape_.Transposed();
  view.is_transposed_ = !is_transposed_;
  return view;
}

Matrix Matrix::RowsReversed() const {
  Matrix view = *this;
  std::tie(view.row_, view.col_) = Locate(rows() - 1, 0);
  bool& reverses = is_transposed_ ? view.reverses_cols_ : view.reverses_rows_;
  reverses = !reverses;
  view.is_elementwise_ |= is_transposed_;
  return view;
}

Matrix Matrix::ColumnsReversed() const {
  return Transposed().RowsReversed().Transposed();
}

Matrix Matrix::Block(Index row, Index col, Shape shape) const {
  Matrix view = *this;
  std::tie(view.row_, view.col_) = Locate(row, col);
  view.shape_ = shape;
  view.is_elementwise_ |= view.col_.offset() % storage_->width != 0;
  return view;
}

bool Matrix::IsWholeBuffer() const {
  return storage_->buffer != nullptr && !is_transposed_ && !reverses_rows_ &&
         !reverses_cols_ && shape_ == storage_->shape;
}

Matrix Matrix::Holding(Scratch::Buffer buffer) const {
  storage_->buffer = std::move(buffer);
  return *this;
}

Matrix Matrix::PaddedTo(int width) const {
  storage_->width = width;
  return *this;
}

Matrix Matrix::Afresh() const {
  if (!is_in_memory()) return *this;
  Matrix view = *this;
  view.storage_ =
      At(code(), code().builder().CreateLaunderInvariantGroup(storage_->base),
         storage_->shape, storage_->pitch, storage_->align,
         storage_->alias_tags)
          .storage_;
  return view.PaddedTo(storage_->width);
}

Matrix Matrix::Reading(llvm::ArrayRef<Matrix> sources) const {
  Matrix view = *this;
  view.needs_unrolling_ =
      llvm::any_of(sources, std::mem_fn(&Matrix::needs_unrolling));
  return view;
}

}  // namespace matlower::linalg
