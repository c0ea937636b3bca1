// Values of generated code with C++'s operators, so that a formula which emits
// IR reads like one that computes.

#ifndef MATLOWER_CC_MATH_TERM_H_
#define MATLOWER_CC_MATH_TERM_H_

#include <cstdint>

#include "cc/target/target.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower::math {

// Where code goes, and the CPU that it is for. The builder must have no
// fast-math flags: the formulas depend on each rounding.
struct Site {
  llvm::IRBuilderBase& builder;
  const Target& target;
};

// A scalar or a vector of floats, integers or truth values. Integers wrap, and
// compare as signed ones. Only floats can be negated or divided.
class Term {
 public:
  Term(Site site, llvm::Value* value)
      : builder_(&site.builder), target_(&site.target), value_(value) {}

  llvm::Value* value() const { return value_; }
  Site site() const { return {*builder_, *target_}; }
  int bits() const {
    return static_cast<int>(value_->getType()->getScalarSizeInBits());
  }
  bool is_double() const { return bits() == 64; }
  int fraction_bits() const { return is_double() ? 52 : 23; }
  // `constant` in each lane of this term's type.
  Term Like(double constant) const;

  // The bits of a float as an integer, and the other way round.
  Term AsInteger() const;
  Term AsFloat() const;

  Term operator-() const;
  Term operator+(Term other) const;
  Term operator-(Term other) const;
  Term operator*(Term other) const;
  Term operator/(Term other) const;
  Term operator+(double other) const { return *this + Like(other); }
  Term operator-(double other) const { return *this - Like(other); }
  Term operator*(double other) const { return *this * Like(other); }

  // These are false for a NaN.
  Term operator==(double other) const;
  Term operator<(Term other) const;
  Term operator<(double other) const { return *this < Like(other); }
  Term operator>(double other) const { return Like(other) < *this; }

  Term operator!() const;
  Term operator&(Term other) const;
  Term operator|(Term other) const;
  Term operator^(Term other) const;
  // Both shift zeros in.
  Term operator<<(Term count) const;
  Term operator>>(Term count) const;
  Term operator<<(int count) const { return *this << Like(count); }
  Term operator>>(int count) const { return *this >> Like(count); }

 private:
  Term With(llvm::Value* value) const { return {site(), value}; }

  llvm::IRBuilderBase* builder_;
  const Target* target_;
  llvm::Value* value_;
};

// a * b + c, which is rounded once if the CPU has an instruction for that.
Term MulAdd(Term a, Term b, Term c);
inline Term MulAdd(Term a, double b, Term c) { return MulAdd(a, a.Like(b), c); }

// The sum of `coefficients[i]` times x to the power i. There are at least two.
// Each polynomial in this folder interpolates its function at the Chebyshev
// nodes of its range, and has the lowest degree whose error is lost in the
// rounding.
Term Polynomial(Term x, llvm::ArrayRef<double> coefficients);

// A rounded result, and what the rounding lost.
struct Sum {
  Term high;
  Term low;
};

// The first must be zero or the larger, or else its own rounding is lost.
Sum ExactSum(Term larger, Term smaller);
// It needs FMA.
Sum ExactProduct(Term a, Term b);

// The nearest value between -limit and limit. A NaN stays.
Term Clamp(Term x, double limit);
Term Select(Term mask, Term chosen, Term other);
Term Abs(Term x);
Term Sqrt(Term x);
Term Trunc(Term x);
// An infinity counts as whole.
Term IsWhole(Term x);
Term CopySign(Term magnitude, Term sign);

Term IfElse(Site site, llvm::Value* condition, llvm::function_ref<Term()> usual,
            llvm::function_ref<Term()> rare);

// Whether `mask` is set in every lane.
llvm::Value* All(Term mask);

}  // namespace matlower::math

#endif  // MATLOWER_CC_MATH_TERM_H_
