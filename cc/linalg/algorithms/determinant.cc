#include "cc/linalg/algorithms/determinant.h"

#include "cc/linalg/algorithms/scaling.h"

namespace matlower::linalg {

Determinant MultiplyPivots(const Matrix& pivots, Num is_odd, Num is_zero) {
  Code& code = pivots.code();
  const Limits limits = code.limits();
  Var fraction(Select(is_odd, -1, code.Real(1)));
  Var exponent(code.Real(0));
  // This takes all of x's exponent that a normal number can. NaN passes
  // through.
  const auto reduced = [&](Num x) -> Num {
    const Num power = ScaleFor(Abs(x));
    exponent += LogOfPower(power);
    return x * ReciprocalOfPower(power);
  };
  // Up to this many factors, each from eps to 4, stay in range.
  const bool is_long = pivots.cols() > limits.max_exponent / limits.digits;
  code.For(0, pivots.cols(), UnrollIf(pivots.needs_unrolling()), [&](Index k) {
    fraction *= reduced(pivots(k));
    if (is_long) fraction = reduced(fraction);
  });
  if (!is_long) fraction = reduced(fraction);
  const Num is_number =
      fraction == fraction;  // NOLINT(misc-redundant-expression)
  fraction = Select(is_zero & is_number, 0, fraction);
  // Each half of the exponent is in range, or else the result is not.
  const auto clamped = [&](Num x) {
    return Min(Max(x, 1 - limits.max_exponent), limits.max_exponent);
  };
  const Num first = clamped(exponent);
  const Num value =
      fraction * TwoToThe(first) * TwoToThe(clamped(exponent - first));
  return {value, fraction, exponent};
}

Determinant MultiplyDiagonal(const Matrix& factors, const Matrix& rows,
                             Num is_zero) {
  Code& code = factors.code();
  const auto signed_pivot = [&](Index, Index k) {
    const Num pivot = factors(k, k);
    return Select(rows(k) == code.RealOf(k), pivot, -pivot);
  };
  return MultiplyPivots(Matrix::Computed(code, rows.shape(), 1, signed_pivot)
                            .Reading({factors, rows}),
                        code.Truth(false), is_zero);
}

}  // namespace matlower::linalg
