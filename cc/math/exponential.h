// Formulas for the exponential and the hyperbolic functions.

#ifndef MATLOWER_CC_MATH_EXPONENTIAL_H_
#define MATLOWER_CC_MATH_EXPONENTIAL_H_

#include "cc/math/term.h"

namespace matlower::math {

Term Exp(Term x);
// exp(high + low), where the second is a correction to the first. The result
// is exact if a float can hold it.
Term ExpOfSum(Term high, Term low);
Term Tanh(Term x);

// These hold up to `LargestExponent`, which is just short of overflow.
Term Expm1(Term x);
Term Sinh(Term x);
Term Cosh(Term x);
inline double LargestExponent(Term x) { return x.is_double() ? 709 : 88; }

}  // namespace matlower::math

#endif  // MATLOWER_CC_MATH_EXPONENTIAL_H_
