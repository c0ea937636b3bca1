// Takes a float apart, so that a polynomial need only cover a short range.

#ifndef MATLOWER_CC_MATH_RANGE_REDUCTION_H_
#define MATLOWER_CC_MATH_RANGE_REDUCTION_H_

#include <array>

#include "cc/math/term.h"
#include "llvm/ADT/ArrayRef.h"

namespace matlower::math {

// x = count * period + rest.
struct Reduced {
  Term count;
  // The count as an integer.
  Term whole;
  Term rest;
};

// The period is the sum of `parts`, and `reciprocal` is one over it.
Reduced Reduce(Term x, double reciprocal, llvm::ArrayRef<double> parts);

// |x| = 2^exponent * mantissa, where the mantissa is between the square roots
// of a half and of two. Both are floats, and mean nothing unless x is finite
// and not zero.
struct Normalized {
  Term exponent;
  Term mantissa;
};

Normalized Normalize(Term x);

// The float 2^exponent, which must be a normal one, for an integer exponent.
Term PowerOfTwo(Term exponent);

// ln 2 in two parts, of which the first has exact multiples.
std::array<double, 2> Ln2(Term x);

}  // namespace matlower::math

#endif  // MATLOWER_CC_MATH_RANGE_REDUCTION_H_
