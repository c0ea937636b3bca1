// Formulas for logarithms, and for the functions that are built on them. They
// settle zeros, negative numbers and NaNs in place, since real data has many.

#ifndef MATLOWER_CC_MATH_LOGARITHM_H_
#define MATLOWER_CC_MATH_LOGARITHM_H_

#include "cc/math/term.h"

namespace matlower::math {

Term Log(Term x);
Term Log2(Term x);
Term Log10(Term x);
Term Log1p(Term x);
Term Cbrt(Term x);
// It needs FMA.
Term Pow(Term x, Term y);

// These hold while x * x does not overflow.
Term Asinh(Term x);
Term Acosh(Term x);

}  // namespace matlower::math

#endif  // MATLOWER_CC_MATH_LOGARITHM_H_
