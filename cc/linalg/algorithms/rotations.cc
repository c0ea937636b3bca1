#include "cc/linalg/algorithms/rotations.h"

#include <cstdint>
#include <limits>

#include "cc/linalg/code/copy.h"

namespace matlower::linalg {

namespace {

// Code in registers is straight, and stays in order by itself.
void PinFor(const Matrix& matrix, const Rotation& rotation) {
  if (matrix.needs_unrolling()) return;
  matrix.code().Pin(rotation.cosine);
  matrix.code().Pin(rotation.sine);
}

}  // namespace

Rotation MakeRotation(Num f, Num g, Num is_idle) {
  Code& code = *f.code();
  const Num square = f * f + g * g;
  Var cosine(code.Real(1));
  Var sine(code.Real(0));
  Var length(f);
  // The division and the square root don't wait for each other.
  code.If(is_idle | (square < code.limits().safe_square()), Odds::kRare,
          nullptr, [&] {
            const Num reciprocal = 1 / square;
            length = Sqrt(square);
            cosine = (f * reciprocal) * length;
            sine = (g * reciprocal) * length;
          });
  return {cosine, sine, length};
}

void RotateRows(const Matrix& matrix, Index x, Index y,
                const Rotation& rotation) {
  if (!matrix) return;
  const auto [c, s, length] = rotation;
  const bool is_short = matrix.needs_unrolling() || matrix.strips() <= 16;
  matrix.code().ForSpans(0, matrix.padded_cols(), matrix.width(), 4,
                         UnrollIf(is_short), [&](Index first, int strips) {
                           for (int strip = 0; strip < strips; ++strip) {
                             const Index col = first + strip * matrix.width();
                             const Num a = matrix.Strip(x, col);
                             const Num b = matrix.Strip(y, col);
                             matrix.SetStrip(x, col, a * c + b * s);
                             matrix.SetStrip(y, col, b * c - a * s);
                           }
                         });
}

void RotateRowsDuring(const Rotation& under_way, const Matrix& matrix, Index x,
                      Index y, const Rotation& rotation) {
  if (matrix) PinFor(matrix, under_way);
  RotateRows(matrix, x, y, rotation);
}

Trail::Trail(Code& code, const Matrix& matrix, Index first, int step)
    : matrix_(matrix),
      first_(first),
      step_(step),
      cosine_(code.Real(1)),
      sine_(code.Real(0)) {}

void Trail::CatchUp(Index x, const Rotation& under_way) const {
  if (!matrix_) return;
  Code& code = matrix_.code();
  PinFor(matrix_, under_way);
  code.If(!code.Equal(x, first_), Odds::kEven, [&] { Finish(x - step_); });
}

void Trail::Hold(const Rotation& rotation) {
  cosine_ = rotation.cosine;
  sine_ = rotation.sine;
}

void Trail::Finish(Index x) const {
  RotateRows(matrix_, x, x + step_, {cosine_, sine_});
}

Band::Band(Code& code, int64_t size, Home home)
    : diagonal(Matrix::Row(code, size, home)),
      beside(Matrix::Row(code, size, home)) {
  beside.Set(size - 1, 0);
}

Num Band::SplitsAt(Index i) const {
  const Limits limits = diagonal.code().limits();
  const Num neighbours = Abs(diagonal(i)) + Abs(diagonal(i + 1));
  // Above this floor, no rotation is too small to make.
  return !(Abs(beside(i)) >
           neighbours * (limits.epsilon() / 2) + 4 * limits.safe_root());
}

Num Band::IsFinite() const {
  Code& code = diagonal.code();
  Var total(code.Real(0));
  code.For(0, size(), unroll(),
           [&](Index i) { total += diagonal(i) + beside(i); });
  return Abs(total) < code.limits().largest();
}

Matrix TransposeOf(const Matrix& matrix) {
  Code& code = matrix.code();
  const int width = code.WidthFor(matrix.rows());
  if (width == 1 && matrix.width() == 1) return matrix.Transposed();
  Matrix transpose(code, matrix.shape().Transposed(), width,
                   RegistersIf(matrix.needs_unrolling()));
  Copy(matrix.Transposed(), transpose);
  return transpose;
}

Matrix Finished(const Matrix& matrix, Num is_sound, const Matrix& factors) {
  if (!matrix) return matrix;
  Code& code = matrix.code();
  const Num nan = code.Real(std::numeric_limits<double>::quiet_NaN());
  if (!code.is_group()) {
    code.If(!is_sound, Odds::kRare,
            [&] { Update(matrix, [&](Index, Index, Num) { return nan; }); });
  }
  const auto strip = [=, &code](Index row, Index col) {
    const Num value = matrix.Strip(row, col) * (factors ? factors(row) : 1);
    return code.is_group() ? Select(is_sound, WithoutNegativeZero(value), nan)
                           : value;
  };
  return Matrix::Computed(code, matrix.shape(), matrix.width(), strip)
      .Reading({matrix, factors ? factors : matrix});
}

}  // namespace matlower::linalg
