#include "cc/math/range_reduction.h"

#include <cmath>
#include <numbers>

namespace matlower::math {
namespace {

int ExponentBias(Term x) { return x.is_double() ? 1023 : 127; }

}  // namespace

Reduced Reduce(Term x, double reciprocal, llvm::ArrayRef<double> parts) {
  // Adding this rounds to a whole number, and leaves that in the lowest bits.
  const Term shifter = x.Like(std::ldexp(1.5, x.fraction_bits()));
  const Term shifted = MulAdd(x, reciprocal, shifter);
  const Term count = shifted - shifter;
  for (const double part : parts) x = MulAdd(count, -part, x);
  return {count, shifted.AsInteger() - shifter.AsInteger(), x};
}

Normalized Normalize(Term x) {
  const int digits = x.fraction_bits();
  const int bias = ExponentBias(x);
  const Term unit = x.Like(std::ldexp(1, digits));
  x = Abs(x);
  const Term is_denormal = x < std::ldexp(1, 1 - bias);
  // The offset makes the exponent's field step up where the range ends.
  const Term low = x.Like(std::numbers::sqrt2 / 2).AsInteger();
  const Term bits = Select(is_denormal, x * unit, x).AsInteger() +
                    (x.Like(1).AsInteger() - low);
  const Term field = ((bits >> digits) | unit.AsInteger()).AsFloat();
  const Term fraction = bits & bits.Like(std::ldexp(1, digits) - 1);
  return {field - Select(is_denormal, unit + (bias + digits), unit + bias),
          (fraction + low).AsFloat()};
}

Term PowerOfTwo(Term exponent) {
  return ((exponent + ExponentBias(exponent)) << exponent.fraction_bits())
      .AsFloat();
}

std::array<double, 2> Ln2(Term x) {
  if (x.is_double()) return {0.6931471803691238, 1.9082149292705877e-10};
  return {0.693359375, -2.1219444005469057e-4};
}

}  // namespace matlower::math
