// The numbers of generated code, with C++'s operators, so that an algorithm
// that emits IR reads like one that computes.

#ifndef MATLOWER_CC_LINALG_CODE_NUM_H_
#define MATLOWER_CC_LINALG_CODE_NUM_H_

#include <cstdint>

#include "llvm/ADT/ArrayRef.h"

namespace llvm {
class Type;
class Value;
}  // namespace llvm

namespace matlower::linalg {

class Code;

// A row or column number, which is known either now or only at run time. It is
// the same for all the items of a group.
class Index {
 public:
  Index(int64_t constant = 0) : offset_(constant) {}
  // `base` is an i64.
  Index(Code& code, llvm::Value* base, int64_t offset = 0)
      : code_(&code), base_(base), offset_(offset) {}

  bool is_known() const { return base_ == nullptr; }
  // The index is `base() + offset()`. A known one has no base.
  llvm::Value* base() const { return base_; }
  int64_t offset() const { return offset_; }
  llvm::Value* Emit(Code& code) const;
  // To a multiple of `step`, a power of two.
  Index RoundedDown(int64_t step) const;

  friend Index operator+(Index a, Index b);
  friend Index operator-(Index a, Index b);

 private:
  Code* code_ = nullptr;
  llvm::Value* base_ = nullptr;
  int64_t offset_ = 0;
};

// A real number or a truth value: one element of a matrix, or a strip of
// adjacent ones. A scalar or a literal that meets a vector is broadcast.
//
// Constant zeros and ones are taken as structural, so `0 * x` is 0 for any x.
class Num {
 public:
  Num(double literal = 0) : literal_(literal) {}
  Num(Code& code, llvm::Value* value) : code_(&code), value_(value) {}

  // Null for a literal.
  Code* code() const { return code_; }
  llvm::Value* value() const { return value_; }
  // The value, broadcast to `type` if need be.
  llvm::Value* As(Code& code, llvm::Type* type) const;
  // Whether this is known to be `constant` in every lane. True is 1.
  bool Is(double constant) const;

 private:
  Code* code_ = nullptr;
  llvm::Value* value_ = nullptr;
  double literal_ = 0;
};

// A product that is not yet rounded, so that `a - b * c` can be one FMA.
struct Product {
  Num a;
  Num b;
  operator Num() const;
};

inline Product operator*(Num a, Num b) { return {a, b}; }
Num operator/(Num a, Num b);
Num operator-(Num a);
Num operator+(Num a, Num b);
Num operator-(Num a, Num b);
Num operator+(Num a, const Product& b);
Num operator-(Num a, const Product& b);
Num operator+(const Product& a, Num b);
Num operator-(const Product& a, Num b);
Num operator+(const Product& a, const Product& b);
Num operator-(const Product& a, const Product& b);

// These are false for a NaN.
Num operator<(Num a, Num b);
Num operator<=(Num a, Num b);
Num operator==(Num a, Num b);
inline Num operator>(Num a, Num b) { return b < a; }
inline Num operator>=(Num a, Num b) { return b <= a; }

Num operator!(Num mask);
Num operator&(Num a, Num b);
Num operator|(Num a, Num b);
// `mask` as i1 or a vector of them, which it need not be itself.
llvm::Value* AsCondition(Num mask);
Num Select(Num mask, Num chosen, Num other);

Num Abs(Num x);
Num Sqrt(Num x);
Num CopySign(Num magnitude, Num sign);
Num WithoutNegativeZero(Num x);
// `x`, which LLVM then neither folds nor merges with its users.
Num Fenced(Num x);
// Each gives `b` if either is NaN.
inline Num Max(Num a, Num b) { return Select(a > b, a, b); }
inline Num Min(Num a, Num b) { return Select(a < b, a, b); }

// The largest power of two that is at most |x|, for a normal x.
Num PowerOfTwoBelow(Num x);
// 1 / x and log2(x), for a power of two whose reciprocal is normal too.
Num ReciprocalOfPower(Num x);
Num LogOfPower(Num x);
// 2^x, for a whole x for which that is normal.
Num TwoToThe(Num x);

// How many elements `strip` holds: always 1 in a group.
int WidthOf(Num strip);
Num Lane(Num strip, int lane);
// Lane `lanes[i]` of `a` followed by `b`, for each i.
Num Shuffle(Num a, Num b, llvm::ArrayRef<int> lanes);
// Over the elements of a strip.
Num SumOf(Num strip);
Num ProductOf(Num strip);
Num MaxOf(llvm::ArrayRef<Num> strips);
Num AllOf(Num mask);

// A number that is assigned in loops and branches, and keeps its first type.
class Var {
 public:
  // `initial` is not a literal.
  explicit Var(Num initial);
  Var(const Var&) = delete;
  Var(Var&&) noexcept = default;

  operator Num() const;
  Var& operator=(Num value);
  Var& operator=(const Var& other) {  // NOLINT(bugprone-unhandled-self-*)
    return *this = Num(other);
  }
  template <typename Term>
  Var& operator+=(const Term& term) {
    return *this = Num(*this) + term;
  }
  template <typename Term>
  Var& operator-=(const Term& term) {
    return *this = Num(*this) - term;
  }
  Var& operator*=(Num factor) { return *this = Num(*this) * factor; }

 private:
  Code* code_;
  llvm::Type* type_;
  int id_;
};

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_CODE_NUM_H_
