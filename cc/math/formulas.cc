#include "cc/math/formulas.h"

#include <cmath>
#include <numbers>

#include "cc/math/division.h"
#include "llvm/Support/ErrorHandling.h"

namespace matlower::math {
namespace {

using enum MathFunction;

// Each polynomial interpolates its function at the Chebyshev nodes of its
// range, and has the lowest degree whose error is lost in the rounding.
struct Constants {
  int fraction_bits;
  int exponent_bias;

  // ln 2 in two parts, of which the first has exact multiples.
  llvm::SmallVector<double, 2> ln2;
  // (exp(r) - 1 - r) / r^2, for |r| <= ln(2) / 2.
  llvm::SmallVector<double, 10> exp;
  // Beyond these, exp is 0 or infinite, and tanh is 1.
  double exp_low;
  double exp_high;
  double tanh_high;

  // pi / 2 in parts, and the largest angle that they reduce accurately.
  struct QuarterTurn {
    llvm::SmallVector<double, 4> parts;
    double limit;
  };
  QuarterTurn fused;
  // With no FMA, the leading parts must be short enough for exact multiples.
  QuarterTurn unfused;
  // (sin(r) / r - 1) / s and (cos(r) - 1) / s, in s = r^2, for |r| <= pi / 4.
  llvm::SmallVector<double, 6> sin;
  llvm::SmallVector<double, 7> cos;
};

const Constants& ConstantsFor(Term x) {
  static const auto* const kFloat = new Constants{
      .fraction_bits = 23,
      .exponent_bias = 127,
      .ln2 = {0.693359375, -2.1219444005469057e-4},
      .exp = {0.5, 0.16666576, 0.041666552, 0.008363233, 0.001392625},
      .exp_low = -105,
      .exp_high = 89,
      .tanh_high = 10,
      .fused = {{0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50}, 0x1p17},
      .unfused = {{0x1.922p0, -0x1.2aep-18, -0x1.deap-31, 0x1.184698p-44},
                  0x1p12},
      .sin = {-0.16666664, 0.008332725, -0.00019582831},
      .cos = {-0.5, 0.04166665, -0.0013887536, 2.4457044e-5},
  };
  static const auto* const kDouble = new Constants{
      .fraction_bits = 52,
      .exponent_bias = 1023,
      .ln2 = {0.6931471803691238, 1.9082149292705877e-10},
      .exp = {0.5000000000000001, 0.16666666666666669, 0.041666666666623824,
              0.008333333333330039, 0.0013888888917367081,
              0.00019841269863171557, 2.4801521057868204e-5,
              2.7557268276905696e-6, 2.7620201591031547e-7,
              2.5100472505694996e-8},
      .exp_low = -746,
      .exp_high = 710,
      .tanh_high = 20,
      .fused = {{0x1.921fb54442d18p0, 0x1.1a62633145c07p-54,
                 -0x1.f1976b7ed8fbcp-110},
                0x1p40},
      .unfused = {{0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69,
                   0x1.b839a252049c1p-104},
                  0x1p20},
      .sin = {-0.16666666666666666, 0.0083333333333307, -0.00019841269836385435,
              2.7557315910939e-6, -2.5051092308431318e-8,
              1.5915309183057952e-10},
      .cos = {-0.5, 0.04166666666666663, -0.0013888888888879927,
              2.4801587293040553e-5, -2.755731534181856e-7,
              2.0875851505773207e-9, -1.1365942454032322e-11},
  };
  return x.is_double() ? *kDouble : *kFloat;
}

// x = count * period + rest, where the period is the sum of `parts`.
struct Reduced {
  // An integer whose low bits are those of the count.
  Term count;
  Term rest;
};

// Adding this rounds to a whole number, and leaves that in the lowest bits.
Term Shifter(Term x) {
  return x.Like(std::ldexp(1.5, ConstantsFor(x).fraction_bits));
}

Reduced Reduce(Term x, double reciprocal, llvm::ArrayRef<double> parts) {
  const Term shifted = MulAdd(x, reciprocal, Shifter(x));
  const Term count = shifted - Shifter(x);
  for (const double part : parts) x = MulAdd(count, -part, x);
  return {shifted.AsInteger(), x};
}

// exp(x) = 2^exponent * (1 + fraction), where the fraction is small.
struct Exponential {
  Term exponent;
  Term fraction;
};

Exponential SplitExponential(Term x) {
  const Constants& constants = ConstantsFor(x);
  const auto [count, r] = Reduce(x, std::numbers::log2e, constants.ln2);
  return {count - Shifter(x).AsInteger(),
          MulAdd(r * r, Polynomial(r, constants.exp), r)};
}

Term PowerOfTwo(Term biased_exponent) {
  return (biased_exponent << ConstantsFor(biased_exponent).fraction_bits)
      .AsFloat();
}

Term AtMost(Term x, double limit) {
  return Select(x > limit, x.Like(limit), x);
}

Term Exp(Term x) {
  const Constants& constants = ConstantsFor(x);
  x = Select(x < constants.exp_low, x.Like(constants.exp_low), x);
  const auto [exponent, fraction] =
      SplitExponential(AtMost(x, constants.exp_high));
  // There are two factors, as one could be out of range when the result is not.
  const Term both = exponent + 2 * constants.exponent_bias;
  const Term first = PowerOfTwo(both >> 1);
  return MulAdd(fraction, first, first) * PowerOfTwo(both - (both >> 1));
}

Term Tanh(Term x) {
  const Constants& constants = ConstantsFor(x);
  const Term size = AtMost(Abs(x), constants.tanh_high);
  const auto [exponent, fraction] = SplitExponential(size + size);
  const Term scale = PowerOfTwo(exponent + constants.exponent_bias);
  const Term expm1 = MulAdd(scale, fraction, scale - 1);
  return CopySign(expm1 / (expm1 + 2), x);
}

Formulas Circular(llvm::ArrayRef<MathFunction> functions, Term x) {
  const Constants& constants = ConstantsFor(x);
  const Constants::QuarterTurn& turn =
      x.site().target.fma ? constants.fused : constants.unfused;
  const Term size = Abs(x);
  const auto [quarters, r] = Reduce(size, 2 * std::numbers::inv_pi, turn.parts);
  const Term s = r * r;
  const Term sin = MulAdd(r * s, Polynomial(s, constants.sin), r);
  const Term cos = MulAdd(s, Polynomial(s, constants.cos), x.Like(1));

  // Each of these holds its answer in the sign bit.
  const Term is_odd = quarters << (x.bits() - 1);
  const Term is_opposite = quarters << (x.bits() - 2);
  const Term is_negative = x.AsInteger();
  const auto negate_if = [&](Term sign, Term y) {
    return (y.AsInteger() ^ (sign & x.Like(-0.0).AsInteger())).AsFloat();
  };
  const Term whole_sin =
      negate_if(is_opposite ^ is_negative, Select(is_odd < 0, cos, sin));
  const Term whole_cos =
      negate_if(is_opposite ^ is_odd, Select(is_odd < 0, sin, cos));

  Formulas formulas{.is_beyond = size > turn.limit};
  for (const MathFunction function : functions) {
    formulas.results.push_back(function == kSin   ? whole_sin
                               : function == kCos ? whole_cos
                                                  : whole_sin / whole_cos);
  }
  return formulas;
}

Formulas Hypot(Term x, Term y) {
  // Between this and its reciprocal, a square keeps all its digits.
  const double limit = x.is_double() ? 0x1p480 : 0x1p50;
  x = Abs(x);
  y = Abs(y);
  const Term sum = x + y;
  // An infinity counts even beside a NaN.
  return {{Sqrt(MulAdd(x, x, y * y))},
          (x > limit) | (y > limit) | ((sum < 1 / limit) & (sum > 0))};
}

// Rounding can make the quotient one too large, and no other error. An FMA then
// gives the rest exactly.
Formulas Fmod(Term x, Term y) {
  const Term size = Abs(x);
  const Term divisor = Abs(y);
  const Term ratio = size / divisor;
  const Term rest = MulAdd(-Trunc(ratio), divisor, size);
  const Term modulus =
      Select(size < divisor, size, Select(rest < 0, rest + divisor, rest));
  return {{CopySign(modulus, x)},
          ratio > std::ldexp(1, ConstantsFor(x).fraction_bits)};
}

}  // namespace

bool HasFormula(MathFunction function, const Target& target) {
  return InfoOf(function).is_inline && (function != kFmod || target.fma);
}

bool IsCircular(MathFunction function) {
  return function == kSin || function == kCos || function == kTan;
}

Formulas EmitFormulas(llvm::ArrayRef<MathFunction> functions,
                      llvm::ArrayRef<Term> operands) {
  const Term x = operands.front();
  switch (functions.front()) {
    case kSin:
    case kCos:
    case kTan:
      return Circular(functions, x);
    case kExp:
      return {{Exp(x)}};
    case kTanh:
      return {{Tanh(x)}};
    case kHypot:
      return Hypot(x, operands[1]);
    case kFmod:
      return Fmod(x, operands[1]);
    case kFloorDiv:
    case kUnsignedDiv:
      return {
          {DivideRoundingDown(x, operands[1], functions.front() == kFloorDiv)}};
    default:
      llvm_unreachable("the function has no formula");
  }
}

}  // namespace matlower::math
