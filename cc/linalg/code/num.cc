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

// Without mask registers, the back end packs a vector of i1 and unpacks it
// again around every logical operation and phi. So there a group's masks become
// integers as wide as the reals, which LLVM is kept from seeing through.
Num Widened(Num mask) {
  Code& code = *mask.code();
  if (!code.is_group() || code.target().HasMasksAndPermutes() ||
      !mask.value()->getType()->isVectorTy() ||
      !mask.value()->getType()->isIntOrIntVectorTy(1))
    return mask;
  llvm::IRBuilderBase& builder = code.builder();
  llvm::Type* real = code.StripType();
  llvm::Type* integer =
      real->getWithNewType(builder.getIntNTy(real->getScalarSizeInBits()));
  llvm::Value* bits =
      builder.CreateBitCast(builder.CreateSExt(mask.value(), integer), real);
  if (!llvm::isa<llvm::Constant>(bits))
    bits = builder.CreateArithmeticFence(bits, real);
  return {code, builder.CreateBitCast(bits, integer)};
}

Num Logic(llvm::Instruction::BinaryOps operation, Num a, Num b) {
  Code& code = *a.code();
  const Common in{a, b};
  const auto widened = [&](Num mask) {
    return Widened({code, in[mask]}).value();
  };
  llvm::Value* left = widened(a);
  return in(in->CreateBinOp(operation, left, widened(b)));
}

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
  llvm::Value* factors[] = {in[a], in[b]};
  if (negated) {
    // The back end folds a negation into the FMA, unless InstCombine has first
    // pushed it into a product or a select.
    const bool is_foldable =
        !llvm::isa<llvm::BinaryOperator, llvm::SelectInst>(factors[0]);
    llvm::Value*& factor = factors[is_foldable ? 0 : 1];
    factor = in->CreateFNeg(factor);
  }
  return in.Call(llvm::Intrinsic::fma,
                 llvm::Intrinsic::experimental_constrained_fma,
                 {factors[0], factors[1], in[c]});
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
  return truth != nullptr && truth->isZero() == (constant == 0);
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
  if (a.Is(0) || b.Is(1)) return a;
  if (b.Is(0) || a.Is(1)) return b;
  return Logic(llvm::Instruction::And, a, b);
}

Num operator|(Num a, Num b) {
  if (a.Is(1) || b.Is(0)) return a;
  if (b.Is(1) || a.Is(0)) return b;
  return Logic(llvm::Instruction::Or, a, b);
}

llvm::Value* AsCondition(Num mask) {
  if (mask.value()->getType()->isIntOrIntVectorTy(1)) return mask.value();
  return mask.code()->builder().CreateIsNeg(mask.value());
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
  return {code, code.builder().CreateSelect(AsCondition(mask), first, second)};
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

Num Fenced(Num x) {
  const Common in{x};
  return in(in->CreateArithmeticFence(x.value(), x.value()->getType()));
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

Num ProductOf(Num strip) {
  return Reduce(strip, [](Num a, Num b) -> Num { return a * b; });
}

Num MaxOf(llvm::ArrayRef<Num> strips) {
  llvm::SmallVector<Num> level(strips);
  for (size_t count = level.size(); count > 1; count = (count + 1) / 2) {
    for (size_t i = 0; i < count / 2; ++i)
      level[i] = Max(level[i], level[count - 1 - i]);
  }
  return Reduce(level.front(), Max);
}

Num AllOf(Num mask) {
  if (WidthOf(mask) == 1) return mask;
  const Common in{mask};
  return in(in->CreateAndReduce(mask.value()));
}

Var::Var(Num initial) : code_(initial.code()) {
  llvm::Value* value = Widened(initial).value();
  type_ = value->getType();
  id_ = code_->variables().Add(value);
}

Var::operator Num() const { return {*code_, code_->variables().Read(id_)}; }

Var& Var::operator=(Num value) {
  code_->variables().Write(id_,
                           Widened({*code_, value.As(*code_, type_)}).value());
  return *this;
}

}  // namespace matlower::linalg
