// Division of integers, for which no CPU has a vector instruction.

#ifndef MATLOWER_CC_MATH_DIVISION_H_
#define MATLOWER_CC_MATH_DIVISION_H_

#include "cc/math/term.h"

namespace matlower::math {

// The quotient wraps, and is 0 where the divisor is. If the divisor is a splat,
// its reciprocal is made next to its scalar, and so outside of any later loop.
Term DivideRoundingDown(Term dividend, Term divisor, bool is_signed);

}  // namespace matlower::math

#endif  // MATLOWER_CC_MATH_DIVISION_H_
