#include "cc/math/exponential.h"

#include <numbers>

#include "cc/math/range_reduction.h"

namespace matlower::math {
namespace {

// (exp(r) - 1 - r) / r^2, for |r| <= ln(2) / 2.
Term Curvature(Term r) {
  if (!r.is_double())
    return Polynomial(r,
                      {0.5, 0.16666576, 0.041666552, 0.008363233, 0.001392625});
  return Polynomial(
      r, {0.5000000000000001, 0.16666666666666669, 0.041666666666623824,
          0.008333333333330039, 0.0013888888917367081, 0.00019841269863171557,
          2.4801521057868204e-5, 2.7557268276905696e-6, 2.7620201591031547e-7,
          2.5100472505694996e-8});
}

// exp(x) = 2^exponent * (1 + fraction), where the fraction is small.
struct Exponential {
  Term exponent;
  Term fraction;
};

Exponential Split(Term x) {
  const auto [count, whole, r] = Reduce(x, std::numbers::log2e, Ln2(x));
  return {whole, MulAdd(r * r, Curvature(r), r)};
}

// Beyond this size, exp is 0 or infinite.
double Saturation(Term x) { return x.is_double() ? 746 : 105; }

// Two factors of 2^exponent, as one could be out of range when a result is not.
struct Scales {
  Term first;
  Term second;
};

Scales ScalesOf(Term exponent) {
  // The shift brings in zeros, so what it halves must not be negative.
  constexpr int kOffset = 1024;
  const Term half = ((exponent + 2 * kOffset) >> 1) - kOffset;
  return {PowerOfTwo(half), PowerOfTwo(exponent - half)};
}

Term Expm1InRange(Term x) {
  const auto [exponent, fraction] = Split(x);
  const Term scale = PowerOfTwo(exponent);
  return MulAdd(scale, fraction, scale - 1);
}

}  // namespace

Term Exp(Term x) {
  const auto [exponent, fraction] = Split(Clamp(x, Saturation(x)));
  const auto [first, second] = ScalesOf(exponent);
  return MulAdd(fraction, first, first) * second;
}

Term ExpOfSum(Term high, Term low) {
  const auto [ln2_high, ln2_low] = Ln2(high);
  const auto [count, whole, rest] =
      Reduce(Clamp(high, Saturation(high)), std::numbers::log2e, ln2_high);
  low = Select(Abs(high) < Saturation(high), low, low.Like(0));
  const auto [r, r_lost] = ExactSum(rest, MulAdd(count, -ln2_low, low));
  const auto [linear, lost] = ExactSum(r.Like(1), r);
  const Term tail = MulAdd(r * r, Curvature(r), MulAdd(r_lost, linear, lost));
  const auto [first, second] = ScalesOf(whole);
  return (linear + tail) * first * second;
}

Term Expm1(Term x) {
  return CopySign(Expm1InRange(Select(x < -40, x.Like(-40), x)), x);
}

Term Tanh(Term x) {
  const Term size = Abs(x);
  const Term expm1 = Expm1InRange(Select(size > 20, x.Like(40), size + size));
  return CopySign(expm1 / (expm1 + 2), x);
}

Term Sinh(Term x) {
  const Term expm1 = Expm1InRange(Abs(x));
  return CopySign((expm1 + expm1 / (expm1 + 1)) * 0.5, x);
}

Term Cosh(Term x) {
  const auto [exponent, fraction] = Split(Abs(x));
  const Term scale = PowerOfTwo(exponent - 1);
  const Term half = MulAdd(scale, fraction, scale);
  return half + x.Like(0.25) / half;
}

}  // namespace matlower::math
