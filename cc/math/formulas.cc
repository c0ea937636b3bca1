#include "cc/math/formulas.h"

#include <cmath>
#include <numbers>

#include "cc/math/division.h"
#include "cc/math/exponential.h"
#include "cc/math/logarithm.h"
#include "cc/math/range_reduction.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/ErrorHandling.h"

namespace matlower::math {
namespace {

using enum MathFunction;

// pi / 2 in parts, and the largest angle that they reduce accurately.
struct QuarterTurn {
  llvm::SmallVector<double, 4> parts;
  double limit;
};

QuarterTurn QuarterTurnFor(Term x) {
  if (x.site().target.fma) {
    if (!x.is_double())
      return {{0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50}, 0x1p17};
    return {
        {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110},
        0x1p40};
  }
  // With no FMA, the leading parts must be short enough for exact multiples.
  if (!x.is_double())
    return {{0x1.922p0, -0x1.2aep-18, -0x1.deap-31, 0x1.184698p-44}, 0x1p12};
  return {{0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69,
           0x1.b839a252049c1p-104},
          0x1p20};
}

// (sin(r) / r - 1) / s, in s = r^2, for |r| <= pi / 4.
Term SineSeries(Term s) {
  if (!s.is_double())
    return Polynomial(s, {-0.16666664, 0.008332725, -0.00019582831});
  return Polynomial(
      s, {-0.16666666666666666, 0.0083333333333307, -0.00019841269836385435,
          2.7557315910939e-6, -2.5051092308431318e-8, 1.5915309183057952e-10});
}

// (cos(r) - 1) / s, likewise.
Term CosineSeries(Term s) {
  if (!s.is_double())
    return Polynomial(s, {-0.5, 0.04166665, -0.0013887536, 2.4457044e-5});
  return Polynomial(s, {-0.5, 0.04166666666666663, -0.0013888888888879927,
                        2.4801587293040553e-5, -2.755731534181856e-7,
                        2.0875851505773207e-9, -1.1365942454032322e-11});
}

Formulas Circular(llvm::ArrayRef<MathFunction> functions, Term x) {
  const QuarterTurn turn = QuarterTurnFor(x);
  const Term size = Abs(x);
  const auto [count, quarters, r] =
      Reduce(size, 2 * std::numbers::inv_pi, turn.parts);
  const Term s = r * r;
  const Term sin = MulAdd(r * s, SineSeries(s), r);
  const Term cos = MulAdd(s, CosineSeries(s), x.Like(1));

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

// Between this and its reciprocal, a square keeps all its digits.
double LargestToSquare(Term x) { return x.is_double() ? 0x1p480 : 0x1p50; }

Formulas Hypot(Term x, Term y) {
  const double limit = LargestToSquare(x);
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
  return {{CopySign(modulus, x)}, ratio > std::ldexp(1, x.fraction_bits())};
}

}  // namespace

bool HasFormula(MathFunction function, const Target& target) {
  return InfoOf(function).is_inline &&
         (target.fma || (function != kFmod && function != kPow));
}

bool IsForVectorsOnly(MathFunction function) {
  return llvm::is_contained(
      {kAcosh, kAsinh, kCbrt, kLog, kLog10, kLog1p, kLog2, kPow}, function);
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
    case kExpm1:
      return {{Expm1(x)}, x > LargestExponent(x)};
    case kSinh:
      return {{Sinh(x)}, Abs(x) > LargestExponent(x)};
    case kCosh:
      return {{Cosh(x)}, Abs(x) > LargestExponent(x)};
    case kLog:
      return {{Log(x)}};
    case kLog2:
      return {{Log2(x)}};
    case kLog10:
      return {{Log10(x)}};
    case kLog1p:
      return {{Log1p(x)}};
    case kAsinh:
      return {{Asinh(x)}, Abs(x) > LargestToSquare(x)};
    case kAcosh:
      return {{Acosh(x)}, x > LargestToSquare(x)};
    case kCbrt:
      return {{Cbrt(x)}};
    case kPow:
      return {{Pow(x, operands[1])}};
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
