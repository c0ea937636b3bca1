#include "cc/linalg/code/num.h"

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#include "cc/ir/matrix_ops.h"
#include "cc/linalg/code/code.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower::linalg {
namespace {

using Predicate = llvm::CmpInst::Predicate;

// The type that some operands are brought to. At least one is not a literal.
class Common {
 public:
  Common(std::initializer_list<Num> operands) {
    for (const Num& operand : operands) {
      if (operand.code() == nullptr) continue;
      code_ = operand.code();
      llvm::Type* type = operand.value()->getType();
      if (type_ == nullptr || type->isVectorTy()) type_ = type;
    }
  }

  llvm::IRBuilderBase* operator->() const { return &code_->builder(); }
  Code& code() const { return *code_; }
  llvm::Value* operator[](Num x) const { return x.As(*code_, type_); }
  Num operator()(llvm::Value* value) const { return {*code_, value}; }

  // Calls `plain`, or in strictfp code its constrained form.
  Num Call(llvm::Intrinsic::ID plain, llvm::Intrinsic::ID constrained,
           llvm::ArrayRef<llvm::Value*> arguments) const {
    llvm::IRBuilderBase& builder = code_->builder();
    if (!builder.getIsFPConstrained())
      return {*code_, builder.CreateIntrinsic(plain, {type_}, arguments)};
    return {*code_, builder.CreateConstrainedFPCall(
                        llvm::Intrinsic::getOrInsertDeclaration(
                            builder.GetInsertBlock()->getModule(), constrained,
                            {type_}),
                        arguments)};
  }

 private:
  Code* code_ = nullptr;
  llvm::Type* type_ = nullptr;
};

// The bits of reals.
class Bits {
 public:
  explicit Bits(Num x)
      : code_(*x.code()),
        real_(x.value()->getType()),
        type_(real_->getWithNewType(
            code_.builder().getIntNTy(real_->getScalarSizeInBits()))) {}

  llvm::IRBuilderBase* operator->() const { return &code_.builder(); }
  llvm::Value* Of(Num x) const {
    return code_.builder().CreateBitCast(x.As(code_, real_), type_);
  }
  llvm::Value* Exponent(int64_t biased) const {
    return llvm::ConstantInt::get(type_, biased << fraction_bits());
  }
  int fraction_bits() const { return code_.limits().digits - 1; }
  int bias() const { return code_.limits().max_exponent; }
  // A whole number that is added to this lands in the low bits.
  double shifter() const { return Limits::Power(fraction_bits()); }
  Num operator()(llvm::Value* bits) const {
    return {code_, code_.builder().CreateBitCast(bits, real_)};
  }

 private:
  Code& code_;
  llvm::Type* real_;
  llvm::Type* type_;
};

Num Compare(Predicate predicate, Num a, Num b) {
  const Common in{a, b};
  llvm::Value* left = in[a];
  return in(in->CreateFCmp(predicate, left, in[b]));
}

// `a * b + c`, with the product's sign turned if `negated`.
Num MultiplyAdd(const Product& product, bool negated, Num c) {
  const auto [a, b] = product;
  const Common in{a, b, c};
  if (a.Is(0) || b.Is(0) || a.Is(1) || b.Is(1) || c.Is(0) ||
      !in.code().target().fma) {
    return negated ? c - Num(product) : c + Num(product);
  }
  llvm::Value* factor = in[a];
  return in.Call(llvm::Intrinsic::fma,
                 llvm::Intrinsic::experimental_constrained_fma,
                 {negated ? in->CreateFNeg(factor) : factor, in[b], in[c]});
}

template <typename Combine>
Num Reduce(Num strip, Combine combine) {
  for (int half = WidthOf(strip) / 2; half > 1; half /= 2) {
    const Num low =
        Shuffle(strip, strip, llvm::createSequentialMask(0, half, 0));
    strip = combine(
        low, Shuffle(strip, strip, llvm::createSequentialMask(half, half, 0)));
  }
  if (WidthOf(strip) == 1) return strip;
  const Num first = Lane(strip, 0);
  return combine(first, Lane(strip, 1));
}

}  // namespace

llvm::Value* Index::Emit(Code& code) const {
  llvm::Value* offset = code.builder().getInt64(offset_);
  if (is_known()) return offset;
  return offset_ == 0 ? base_ : code.builder().CreateNSWAdd(base_, offset);
}

Index Index::RoundedDown(int64_t step) const {
  if (is_known()) return offset_ & -step;
  if (step == 1) return *this;
  return {*code_, code_->builder().CreateAnd(Emit(*code_), -step)};
}

Index operator+(Index a, Index b) {
  Index sum = a.is_known() ? b : a;
  if (!a.is_known() && !b.is_known())
    sum.base_ = a.code_->builder().CreateNSWAdd(a.base_, b.base_);
  sum.offset_ = a.offset_ + b.offset_;
  return sum;
}

Index operator-(Index a, Index b) {
  if (a.base_ == b.base_) return a.offset_ - b.offset_;
  if (!b.is_known()) b.base_ = b.code_->Negated(b.base_);
  b.offset_ = -b.offset_;
  return a + b;
}

llvm::Value* Num::As(Code& code, llvm::Type* type) const {
  if (value_ == nullptr) return llvm::ConstantFP::get(type, literal_);
  if (value_->getType()->isVectorTy() || !type->isVectorTy()) return value_;
  return code.Splat(value_, static_cast<int>(LaneCount(type)));
}

bool Num::Is(double constant) const {
  if (value_ == nullptr) return literal_ == constant;
  const auto* known = llvm::dyn_cast<llvm::Constant>(value_);
  if (known != nullptr && known->getType()->isVectorTy())
    known = known->getSplatValue();
  if (const auto* real = llvm::dyn_cast_or_null<llvm::ConstantFP>(known))
    return real->getValue().convertToDouble() == constant;
  const auto* truth = llvm::dyn_cast_or_null<llvm::ConstantInt>(known);
  return truth != nullptr && truth->isOne() == (constant == 1);
}

Product::operator Num() const {
  const Common in{a, b};
  if (a.Is(0) || b.Is(1)) return in(in[a]);
  if (b.Is(0) || a.Is(1)) return in(in[b]);
  llvm::Value* left = in[a];
  return in(in->CreateFMul(left, in[b]));
}

Num operator/(Num a, Num b) {
  const Common in{a, b};
  llvm::Value* left = in[a];
  return in(b.Is(1) ? left : in->CreateFDiv(left, in[b]));
}

Num operator-(Num a) {
  const Common in{a};
  return a.Is(0) ? a : in(in->CreateFNeg(a.value()));
}

Num operator+(Num a, Num b) {
  const Common in{a, b};
  if (a.Is(0)) return in(in[b]);
  llvm::Value* left = in[a];
  return in(b.Is(0) ? left : in->CreateFAdd(left, in[b]));
}

Num operator-(Num a, Num b) {
  const Common in{a, b};
  if (a.Is(0)) return -in(in[b]);
  llvm::Value* left = in[a];
  return in(b.Is(0) ? left : in->CreateFSub(left, in[b]));
}

Num operator+(Num a, const Product& b) { return MultiplyAdd(b, false, a); }
Num operator-(Num a, const Product& b) { return MultiplyAdd(b, true, a); }
Num operator+(const Product& a, Num b) { return MultiplyAdd(a, false, b); }
Num operator-(const Product& a, Num b) { return MultiplyAdd(a, false, -b); }
Num operator+(const Product& a, const Product& b) { return a + Num(b); }
Num operator-(const Product& a, const Product& b) { return a - Num(b); }

Num operator<(Num a, Num b) { return Compare(Predicate::FCMP_OLT, a, b); }
Num operator<=(Num a, Num b) { return Compare(Predicate::FCMP_OLE, a, b); }
Num operator==(Num a, Num b) { return Compare(Predicate::FCMP_OEQ, a, b); }

Num operator!(Num mask) {
  const Common in{mask};
  return in(in->CreateNot(mask.value()));
}

Num operator&(Num a, Num b) {
  const Common in{a, b};
  if (a.Is(0) || b.Is(1)) return in(in[a]);
  if (b.Is(0) || a.Is(1)) return in(in[b]);
  llvm::Value* left = in[a];
  return in(in->CreateAnd(left, in[b]));
}

Num operator|(Num a, Num b) {
  const Common in{a, b};
  if (a.Is(1) || b.Is(0)) return in(in[a]);
  if (b.Is(1) || a.Is(0)) return in(in[b]);
  llvm::Value* left = in[a];
  return in(in->CreateOr(left, in[b]));
}

Num Select(Num mask, Num chosen, Num other) {
  Code& code = *mask.code();
  llvm::Type* element = code.real();
  int64_t lanes = LaneCount(mask.value()->getType());
  for (const Num& x : {chosen, other}) {
    if (x.code() == nullptr) continue;
    element = x.value()->getType()->getScalarType();
    lanes = std::max(lanes, LaneCount(x.value()->getType()));
  }
  llvm::Type* type =
      lanes == 0 ? element : llvm::FixedVectorType::get(element, lanes);
  if (mask.Is(0)) return {code, other.As(code, type)};
  llvm::Value* first = chosen.As(code, type);
  if (mask.Is(1) || first == other.value()) return {code, first};
  llvm::Value* second = other.As(code, type);
  return {code, code.builder().CreateSelect(mask.value(), first, second)};
}

Num Abs(Num x) {
  const Common in{x};
  return in(in->CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x.value()));
}

Num Sqrt(Num x) {
  return Common{x}.Call(llvm::Intrinsic::sqrt,
                        llvm::Intrinsic::experimental_constrained_sqrt,
                        {x.value()});
}

Num CopySign(Num magnitude, Num sign) {
  const Common in{magnitude, sign};
  llvm::Value* left = in[magnitude];
  return in(in->CreateCopySign(left, in[sign]));
}

Num WithoutNegativeZero(Num x) {
  const Common in{x};
  return in(in->CreateFAdd(x.value(), in[0]));
}

Num PowerOfTwoBelow(Num x) {
  const Bits in(x);
  return in(in->CreateAnd(in.Of(x), in.Exponent(2 * in.bias() + 1)));
}

Num ReciprocalOfPower(Num x) {
  const Bits in(x);
  return in(in->CreateSub(in.Exponent(2 * in.bias()), in.Of(x)));
}

Num LogOfPower(Num x) {
  const Bits in(x);
  llvm::Value* biased = in->CreateLShr(in.Of(x), in.fraction_bits());
  return in(in->CreateOr(biased, in.Of(in.shifter()))) -
         (in.shifter() + in.bias());
}

Num TwoToThe(Num x) {
  const Bits in(x);
  return in(
      in->CreateShl(in.Of(x + (in.shifter() + in.bias())), in.fraction_bits()));
}

int WidthOf(Num strip) {
  if (strip.code()->is_group()) return 1;
  return std::max(1, static_cast<int>(LaneCount(strip.value()->getType())));
}

Num Lane(Num strip, int lane) {
  if (WidthOf(strip) == 1) return strip;
  const Common in{strip};
  return in(in->CreateExtractElement(strip.value(), lane));
}

Num Shuffle(Num a, Num b, llvm::ArrayRef<int> lanes) {
  const Common in{a, b};
  llvm::Value* left = in[a];
  return in(in->CreateShuffleVector(left, in[b], lanes));
}

Num SumOf(Num strip) {
  return Reduce(strip, [](Num a, Num b) { return a + b; });
}

Num MaxOf(Num strip) { return Reduce(strip, Max); }

Num AllOf(Num mask) {
  if (WidthOf(mask) == 1) return mask;
  const Common in{mask};
  return in(in->CreateAndReduce(mask.value()));
}

Var::Var(Num initial)
    : code_(initial.code()),
      type_(initial.value()->getType()),
      id_(code_->variables().Add(initial.value())) {}

Var::operator Num() const { return {*code_, code_->variables().Read(id_)}; }

Var& Var::operator=(Num value) {
  code_->variables().Write(id_, value.As(*code_, type_));
  return *this;
}

}  // namespace matlower::linalg
