#include "cc/math/term.h"

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "cc/emit/vector/loops.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Intrinsics.h"

namespace matlower::math {
namespace {

Term Apply(llvm::Intrinsic::ID id, Term x) {
  return {x.site(), x.site().builder.CreateUnaryIntrinsic(id, x.value())};
}

// Horner's rule on every `stride`-th coefficient.
Term Horner(Term x, llvm::ArrayRef<double> coefficients, size_t stride) {
  size_t index = (coefficients.size() - 1) / stride * stride;
  Term sum = x.Like(coefficients[index]);
  while (index != 0) {
    index -= stride;
    sum = MulAdd(sum, x, x.Like(coefficients[index]));
  }
  return sum;
}

}  // namespace

Term Term::Like(double constant) const {
  llvm::Type* type = value_->getType();
  if (type->isFPOrFPVectorTy())
    return With(llvm::ConstantFP::get(type, constant));
  return With(
      llvm::ConstantInt::getSigned(type, static_cast<int64_t>(constant)));
}

Term Term::AsInteger() const {
  return With(builder_->CreateBitCast(
      value_, value_->getType()->getWithNewType(builder_->getIntNTy(bits()))));
}

Term Term::AsFloat() const {
  llvm::Type* element =
      is_double() ? builder_->getDoubleTy() : builder_->getFloatTy();
  return With(builder_->CreateBitCast(
      value_, value_->getType()->getWithNewType(element)));
}

Term Term::operator-() const { return With(builder_->CreateFNeg(value_)); }

Term Term::operator+(Term other) const {
  return With(value_->getType()->isFPOrFPVectorTy()
                  ? builder_->CreateFAdd(value_, other.value_)
                  : builder_->CreateAdd(value_, other.value_));
}

Term Term::operator-(Term other) const {
  return With(value_->getType()->isFPOrFPVectorTy()
                  ? builder_->CreateFSub(value_, other.value_)
                  : builder_->CreateSub(value_, other.value_));
}

Term Term::operator*(Term other) const {
  return With(value_->getType()->isFPOrFPVectorTy()
                  ? builder_->CreateFMul(value_, other.value_)
                  : builder_->CreateMul(value_, other.value_));
}

Term Term::operator/(Term other) const {
  return With(builder_->CreateFDiv(value_, other.value_));
}

Term Term::operator==(double other) const {
  llvm::Value* constant = Like(other).value_;
  return With(value_->getType()->isFPOrFPVectorTy()
                  ? builder_->CreateFCmpOEQ(value_, constant)
                  : builder_->CreateICmpEQ(value_, constant));
}

Term Term::operator!() const { return With(builder_->CreateNot(value_)); }

Term Term::operator<(Term other) const {
  return With(value_->getType()->isFPOrFPVectorTy()
                  ? builder_->CreateFCmpOLT(value_, other.value_)
                  : builder_->CreateICmpSLT(value_, other.value_));
}

Term Term::operator&(Term other) const {
  return With(builder_->CreateAnd(value_, other.value_));
}

Term Term::operator|(Term other) const {
  return With(builder_->CreateOr(value_, other.value_));
}

Term Term::operator^(Term other) const {
  return With(builder_->CreateXor(value_, other.value_));
}

Term Term::operator<<(Term count) const {
  return With(builder_->CreateShl(value_, count.value_));
}

Term Term::operator>>(Term count) const {
  return With(builder_->CreateLShr(value_, count.value_));
}

Term MulAdd(Term a, Term b, Term c) {
  if (!a.site().target.fma) return a * b + c;
  return {a.site(),
          a.site().builder.CreateFMA(a.value(), b.value(), c.value())};
}

Term Polynomial(Term x, llvm::ArrayRef<double> coefficients) {
  if (coefficients.size() < 5) return Horner(x, coefficients, 1);
  // The even and the odd powers make two chains of half the length.
  const Term square = x * x;
  const Term odd = Horner(square, coefficients.drop_front(), 2);
  return MulAdd(odd, x, Horner(square, coefficients, 2));
}

Sum ExactSum(Term larger, Term smaller) {
  const Term sum = larger + smaller;
  return {sum, smaller - (sum - larger)};
}

Sum ExactProduct(Term a, Term b) {
  const Term product = a * b;
  return {product, MulAdd(a, b, -product)};
}

Term Clamp(Term x, double limit) {
  x = Select(x < -limit, x.Like(-limit), x);
  return Select(x > limit, x.Like(limit), x);
}

Term Select(Term mask, Term chosen, Term other) {
  return {mask.site(), mask.site().builder.CreateSelect(
                           mask.value(), chosen.value(), other.value())};
}

Term Abs(Term x) { return Apply(llvm::Intrinsic::fabs, x); }
Term Sqrt(Term x) { return Apply(llvm::Intrinsic::sqrt, x); }
Term Trunc(Term x) { return Apply(llvm::Intrinsic::trunc, x); }

Term IsWhole(Term x) {
  // SSE2 has no instruction that rounds. From here on, every float is whole.
  const double large = std::ldexp(1, x.fraction_bits());
  const Term size = Abs(x);
  return (size > large) | (size + large - large - size == 0);
}

Term CopySign(Term magnitude, Term sign) {
  return {sign.site(),
          sign.site().builder.CreateCopySign(magnitude.value(), sign.value())};
}

Term IfElse(Site site, llvm::Value* condition, llvm::function_ref<Term()> usual,
            llvm::function_ref<Term()> rare) {
  return {site,
          EmitIfElse(
              site.builder, condition, [&] { return Values{usual().value()}; },
              [&] { return Values{rare().value()}; })[0]};
}

llvm::Value* All(Term mask) {
  llvm::IRBuilderBase& builder = mask.site().builder;
  // A poison lane must not make a branch on the others undefined.
  llvm::Value* frozen = builder.CreateFreeze(mask.value());
  return frozen->getType()->isVectorTy() ? builder.CreateAndReduce(frozen)
                                         : frozen;
}

}  // namespace matlower::math
