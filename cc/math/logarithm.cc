#include "cc/math/logarithm.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "cc/math/exponential.h"
#include "cc/math/range_reduction.h"

namespace matlower::math {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// With s = (m - 1) / (m + 1) and z = s^2, a mantissa's logarithm is the series
// 2 s + s z (2/3 + 2/5 z + ...). This is the part in brackets.
Term SeriesFromThirdPower(Term z) {
  if (!z.is_double())
    return Polynomial(z, {0.66666687, 0.39988777, 0.29580054});
  return Polynomial(
      z, {0.666666666666667, 0.39999999999899444, 0.2857142862600327,
          0.22222211130259878, 0.18182889455674947, 0.15331710618210773,
          0.14616585424888623});
}

// 2/5 + 2/7 z + ..., to the greater precision that a power needs.
Term SeriesFromFifthPower(Term z) {
  if (!z.is_double())
    return Polynomial(z, {0.40000015, 0.28562236, 0.23048238});
  return Polynomial(
      z, {0.4, 0.28571428571429364, 0.22222222221655885, 0.18181818335392802,
          0.1538459496251843, 0.1333480469384731, 0.11706236339491206,
          0.11723178623876518});
}

// As 2 s is f - s f, the largest term is exact.
Term LogOfMantissa(Term m) {
  const Term f = m - 1;
  const Term s = f / (m + 1);
  const Term z = s * s;
  return MulAdd(s, MulAdd(z, SeriesFromThirdPower(z), -f), f);
}

// `usual` where x is positive and finite, and otherwise the logarithm of x.
Term OfAnything(Term x, Term usual) {
  return Select(x > 0, Select(x < kInfinity, usual, x),
                Select(x == 0, x.Like(-kInfinity), x.Like(kNan)));
}

// ln x + extra, where the second is small.
Term LogPlus(Term x, Term extra) {
  const auto [ln2_high, ln2_low] = Ln2(x);
  const auto [k, m] = Normalize(x);
  return OfAnything(
      x, MulAdd(k, ln2_high, LogOfMantissa(m) + MulAdd(k, ln2_low, extra)));
}

// ln |x|, with a dozen more bits than a float has, since an exponential turns
// the absolute error of its operand into a relative one.
Sum WideLog(Term x) {
  const auto [k, m] = Normalize(x);
  const Term f = m - 1;
  const Term reciprocal = x.Like(1) / (m + 1);
  const Term s = f * reciprocal;
  const Term s_lost = MulAdd(-s, f, f - (s + s)) * reciprocal;
  const auto [z, z_lost] = ExactProduct(s, s);
  const auto [cube, cube_lost] = ExactProduct(z, s);

  const Term two_thirds = x.Like(2.0 / 3);
  const Term two_thirds_lost =
      x.Like(x.is_double() ? 3.700743415417188e-17 : -1.9868214925130207e-8);
  const Term high = MulAdd(cube, two_thirds, s + s);
  Term low = MulAdd(cube, two_thirds, s + s - high);
  low = MulAdd(MulAdd(z_lost, s, cube_lost), two_thirds, low);
  low = MulAdd(MulAdd(s_lost, z, s_lost), 2, low);
  low = MulAdd(cube, MulAdd(z, SeriesFromFifthPower(z), two_thirds_lost), low);

  const auto [ln2_high, ln2_low] = Ln2(x);
  const auto [sum, lost] = ExactSum(k * ln2_high, high);
  return {sum, MulAdd(k, ln2_low, low + lost)};
}

// |x|^y, for an x that is finite and not zero.
Term PowerOfUsualBase(Term x, Term y) {
  // From here on, the result is 0, 1 or infinite.
  y = Clamp(y, 0x1p80);
  const auto [high, low] = WideLog(x);
  const auto [product, lost] = ExactProduct(y, high);
  const auto [exponent, correction] = ExactSum(product, MulAdd(y, low, lost));
  return ExpOfSum(exponent, correction);
}

// x^y for any operands, given the result of `PowerOfUsualBase`.
Term PowerOfAnything(Term x, Term y, Term usual) {
  const Term size = Abs(x);
  const Term one = x.Like(1);
  const Term of_zero = Select(y < 0, x.Like(kInfinity), Select(y > 0, size, y));
  const Term of_infinity = Select(y < 0, x.Like(0), size * Abs(y));
  const Term magnitude =
      Select((y == 0) | (x == 1), one,
             Select(size < kInfinity, Select(size > 0, usual, of_zero),
                    Select(size > 0, of_infinity, size)));
  const Term is_whole = IsWhole(y);
  const Term is_odd = is_whole & !IsWhole(y * 0.5);
  const Term is_complex = (x < 0) & (x > -kInfinity) & !is_whole;
  return Select(is_odd, CopySign(magnitude, x),
                Select(is_complex, x.Like(kNan), magnitude));
}

// The cube root of 1 + f, for a mantissa of 1 + f, to over half the digits.
Term RoughCubeRoot(Term f) {
  if (!f.is_double()) {
    return Polynomial(
        f, {1.0000069, 0.33324322, -0.1117297, 0.06534528, -0.036000192});
  }
  return Polynomial(
      f, {1.0000000000795655, 0.33333331849540204, -0.1111111271847841,
          0.061730432099157795, -0.041153397137935484, 0.0301030091005261,
          -0.023363796376659484, 0.019995898585728547, -0.017988981745099504,
          0.010090532253126514});
}

}  // namespace

Term Log(Term x) { return LogPlus(x, x.Like(-0.0)); }

Term Log2(Term x) {
  const auto [k, m] = Normalize(x);
  return OfAnything(x, MulAdd(LogOfMantissa(m), std::numbers::log2e, k));
}

Term Log10(Term x) {
  // The logarithm of 2, in two parts, of which the first has exact multiples.
  const double high = x.is_double() ? 0x1.34413508p-2 : 0x1.344p-2;
  const double low =
      x.is_double() ? 1.1451100898021838e-10 : 4.605038981195214e-6;
  const auto [k, m] = Normalize(x);
  return OfAnything(
      x,
      MulAdd(k, high, MulAdd(LogOfMantissa(m), std::numbers::log10e, k * low)));
}

Term Log1p(Term x) {
  const Term sum = x + 1;
  return CopySign(LogPlus(sum, (x - (sum - 1)) / sum), x);
}

Term Asinh(Term x) {
  const Term square = x * x;
  return CopySign(Log1p(Abs(x) + square / (Sqrt(square + 1) + 1)), x);
}

Term Acosh(Term x) {
  const Term t = Select(x < 1, x.Like(kNan), x - 1);
  return Log1p(t + Sqrt(MulAdd(t, t, t + t)));
}

Term Cbrt(Term x) {
  const auto [k, m] = Normalize(x);
  const auto [count, third, rest] = Reduce(k, 1.0 / 3, 3);
  const auto by_rest = [&](double up) {
    return Select(rest > 0, x.Like(up),
                  Select(rest < 0, x.Like(1 / up), x.Like(1)));
  };
  // A step of Newton's method follows, which makes the root of 27 exactly 3.
  const Term root = RoughCubeRoot(m - 1) * by_rest(std::cbrt(2.0));
  const Term square = root * root;
  const Term step = MulAdd(-square, root, m * by_rest(2)) / (square * 3);
  return Select((Abs(x) > 0) & (Abs(x) < kInfinity),
                CopySign((root + step) * PowerOfTwo(third), x), x);
}

Term Pow(Term x, Term y) {
  const Term usual = PowerOfUsualBase(x, y);
  return IfElse(
      x.site(), All((x > 0) & (x + Abs(y) < kInfinity)), [&] { return usual; },
      [&] { return PowerOfAnything(x, y, usual); });
}

}  // namespace matlower::math
