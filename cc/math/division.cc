#include "cc/math/division.h"

#include <cstdint>
#include <optional>

#include "cc/ir/matrix_ops.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Intrinsics.h"

namespace matlower::math {
namespace {

// Zeros are added, or high bits dropped.
Term Resized(Term x, int bits) {
  return {x.site(),
          x.site().builder.CreateZExtOrTrunc(
              x.value(), x.value()->getType()->getWithNewBitWidth(bits))};
}

// All ones where `mask` is set, in the type of `like`.
Term Spread(Term mask, Term like) {
  return {mask.site(), mask.site().builder.CreateSExt(mask.value(),
                                                      like.value()->getType())};
}

// The upper half of the unsigned product.
Term MultiplyHigh(Term a, Term b) {
  const int bits = a.bits();
  if (bits < 64 || LaneCount(a.value()->getType()) < 4)
    return Resized((Resized(a, 2 * bits) * Resized(b, 2 * bits)) >> bits, bits);
  // Vectors multiply only 32 bits by 32.
  const Term low = a.Like(UINT32_MAX);
  const Term first = (a >> 32) * (b & low) + (((a & low) * (b & low)) >> 32);
  const Term second = (a & low) * (b >> 32) + (first & low);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

Term LeadingZeros(Term x) {
  llvm::IRBuilderBase& builder = x.site().builder;
  return {x.site(), builder.CreateBinaryIntrinsic(
                        llvm::Intrinsic::ctlz, x.value(), builder.getFalse())};
}

// rest * 2^bits / divisor, for an unsigned rest that is less than the divisor.
// This is long division with two digits, as a wider type would need libgcc.
Term Fraction(Term rest, Term divisor) {
  llvm::IRBuilderBase& builder = rest.site().builder;
  const auto exceeds = [&](Term a, Term b) {
    return Term(a.site(), builder.CreateICmpUGT(a.value(), b.value()));
  };
  const int half = rest.bits() / 2;
  const Term scale = LeadingZeros(divisor);
  rest = rest << scale;
  divisor = divisor << scale;
  const Term high = divisor >> half;
  Term quotient = rest.Like(0);
  for (int i = 0; i < 2; ++i) {
    // The guess from the divisor's first digit is at most 2 too large.
    Term digit(rest.site(), builder.CreateUDiv(rest.value(), high.value()));
    const Term owed = digit * (divisor - (high << half));
    const Term left = (rest - digit * high) << half;
    const Term excess = Resized(exceeds(owed - left, divisor), rest.bits()) + 1;
    digit = Select(exceeds(owed, left), digit - excess, digit);
    rest = (rest << half) - digit * divisor;
    quotient = (quotient << half) + digit;
  }
  return quotient;
}

// What Granlund and Montgomery's division by multiplication needs of a divisor.
struct Reciprocal {
  Term multiplier;
  Term first_shift;
  Term second_shift;
  // These two are all ones or all zeros.
  Term is_negative;
  Term is_nonzero;
};

Reciprocal ReciprocalOf(Term divisor, bool is_signed) {
  const Term is_negative =
      is_signed ? Spread(divisor < 0, divisor) : divisor.Like(0);
  const Term is_zero = divisor == 0;
  const Term size =
      Select(is_zero, divisor.Like(1), (divisor ^ is_negative) - is_negative);
  const Term log = size.Like(divisor.bits()) - LeadingZeros(size - 1);
  const Term first_shift = Resized(log > 0, divisor.bits());
  // The power of two is made in two steps, since it may wrap to zero.
  const Term power = (size.Like(1) << first_shift) << (log - first_shift);
  return {Fraction(power - size, size) + 1, first_shift, log - first_shift,
          is_negative, Spread(is_zero, divisor) ^ divisor.Like(-1)};
}

// `scalar` is in every lane of the divisor.
Term DivideBySplat(Term x, llvm::Value* scalar, bool is_signed) {
  llvm::IRBuilderBase& builder = x.site().builder;
  const Reciprocal reciprocal = [&] {
    const llvm::IRBuilderBase::InsertPointGuard guard(builder);
    if (auto* inst = llvm::dyn_cast<llvm::Instruction>(scalar)) {
      if (!inst->isTerminator())
        builder.SetInsertPoint(*inst->getInsertionPointAfterDef());
    } else {
      builder.SetInsertPointPastAllocas(builder.GetInsertBlock()->getParent());
    }
    // It is now divided by on paths where it may have been poison.
    if (!llvm::isa<llvm::ConstantInt>(scalar))
      scalar = builder.CreateFreeze(scalar);
    return ReciprocalOf({x.site(), scalar}, is_signed);
  }();
  const auto splat = [&](Term part) {
    return Term(x.site(), builder.CreateVectorSplat(
                              LaneCount(x.value()->getType()), part.value()));
  };
  // If the quotient is negative, it is ~(~x / d), for an x that has given up
  // the divisor's sign.
  Term flip = x.Like(0);
  if (is_signed) {
    const Term is_negative = splat(reciprocal.is_negative);
    const Term inverted = x ^ is_negative;
    flip = Spread(inverted < is_negative, x);
    x = (inverted - is_negative) ^ flip;
  }
  const Term high = MultiplyHigh(x, splat(reciprocal.multiplier));
  const Term quotient =
      (high + ((x - high) >> splat(reciprocal.first_shift))) >>
      splat(reciprocal.second_shift);
  return (quotient ^ flip) & splat(reciprocal.is_nonzero);
}

// The divisor is not 0, and not -1 if it is signed.
Term TruncatedQuotient(Term x, Term divisor, bool is_signed) {
  llvm::IRBuilderBase& builder = x.site().builder;
  llvm::Type* type = x.value()->getType();
  if (!type->isVectorTy() || x.bits() == 64) {
    return {x.site(), is_signed
                          ? builder.CreateSDiv(x.value(), divisor.value())
                          : builder.CreateUDiv(x.value(), divisor.value())};
  }
  // A float with enough digits never rounds a quotient up to a whole number.
  llvm::Type* real = type->getWithNewType(
      x.bits() == 32 ? builder.getDoubleTy() : builder.getFloatTy());
  const auto convert = [&](Term y) {
    return is_signed ? builder.CreateSIToFP(y.value(), real)
                     : builder.CreateUIToFP(y.value(), real);
  };
  llvm::Value* dividend = convert(x);
  llvm::Value* ratio = builder.CreateFDiv(dividend, convert(divisor));
  return {x.site(), is_signed ? builder.CreateFPToSI(ratio, type)
                              : builder.CreateFPToUI(ratio, type)};
}

}  // namespace

Term DivideRoundingDown(Term dividend, Term divisor, bool is_signed) {
  llvm::IRBuilderBase& builder = divisor.site().builder;
  const bool is_vector = divisor.value()->getType()->isVectorTy();
  llvm::Value* scalar =
      is_vector ? llvm::getSplatValue(divisor.value()) : divisor.value();
  const auto* constant = llvm::dyn_cast_or_null<llvm::ConstantInt>(scalar);
  if (constant != nullptr && constant->getValue().isPowerOf2() &&
      !(is_signed && constant->isNegative())) {
    const unsigned count = constant->getValue().logBase2();
    return {divisor.site(), is_signed
                                ? builder.CreateAShr(dividend.value(), count)
                                : builder.CreateLShr(dividend.value(), count)};
  }
  // A reciprocal pays only if it is used more often than it is made.
  const auto* inst = llvm::dyn_cast_or_null<llvm::Instruction>(scalar);
  if (is_vector && scalar != nullptr &&
      (inst == nullptr || inst->getParent() != builder.GetInsertBlock()))
    return DivideBySplat(dividend, scalar, is_signed);

  if (constant == nullptr)
    divisor = {divisor.site(), builder.CreateFreeze(divisor.value())};
  const Term zero = divisor.Like(0);
  const Term is_zero = divisor == 0;
  const Term is_minus_one = divisor == -1;
  const Term safe = Select(is_signed ? is_zero | is_minus_one : is_zero,
                           divisor.Like(1), divisor);
  Term quotient = TruncatedQuotient(dividend, safe, is_signed);
  if (is_signed) {
    const Term rest = dividend - quotient * safe;
    const Term floor = quotient + Spread((rest ^ safe) < 0, quotient);
    quotient = Select(is_minus_one, zero - dividend,
                      Select(rest == 0, quotient, floor));
  }
  return Select(is_zero, zero, quotient);
}

}  // namespace matlower::math
