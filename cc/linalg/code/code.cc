#include "cc/linalg/code/code.h"

#include <algorithm>
#include <cstdint>

#include "cc/emit/vector/loops.h"
#include "llvm/ADT/bit.h"
#include "llvm/IR/Attributes.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/Support/MathExtras.h"

namespace matlower::linalg {
namespace {

// Code grows with the square of the width, since a block of that many rows is
// written out.
constexpr int kMaxWidth = 8;

}  // namespace

Code::Code(llvm::Function& function, const Target& target)
    : target_(target),
      builder_(function.getContext()),
      scratch_(function, llvm::Align(std::max(16, target.vector_bits / 8))) {
  builder_.setIsFPConstrained(
      function.hasFnAttribute(llvm::Attribute::StrictFP));
  // Or the back end would split the widest vectors in two.
  llvm::AttributeFuncs::updateMinLegalVectorWidthAttr(function,
                                                      target.vector_bits);
}

void Code::Open(llvm::IRBuilderBase& at, llvm::Type* real, int items,
                llvm::Value* active) {
  real_ = real;
  items_ = items;
  active_ = active;
  variables_.ForgetMemos();
  llvm::BasicBlock* block = at.GetInsertBlock();
  rest_ = nullptr;
  if (at.GetInsertPoint() != block->end()) {
    // A blockaddress has to keep meaning the top of the block.
    rest_ = block->hasAddressTaken()
                ? block->splitBasicBlock(at.GetInsertPoint())
                : block;
    block = rest_->splitBasicBlockBefore(at.GetInsertPoint());
    block->takeName(rest_);
    block->getTerminator()->eraseFromParent();
  }
  builder_.SetInsertPoint(block);
  builder_.SetCurrentDebugLocation(at.getCurrentDebugLocation());
}

void Code::Close(llvm::IRBuilderBase& at) {
  llvm::BasicBlock* last = builder_.GetInsertBlock();
  if (rest_ == nullptr) return at.SetInsertPoint(last);
  at.SetInsertPoint(rest_, rest_->begin());
  at.SetCurrentDebugLocation(builder_.getCurrentDebugLocation());
  rest_->splice(rest_->begin(), last);
  // The entry block is whichever comes first.
  rest_->moveAfter(last);
  rest_->takeName(last);
  last->replaceAllUsesWith(rest_);
  last->eraseFromParent();
}

int Code::WidthFor(int64_t cols) const {
  if (is_group()) return 1;
  return static_cast<int>(std::min<uint64_t>(
      llvm::PowerOf2Ceil(cols), std::min(kMaxWidth, target_.Lanes(real_))));
}

int Code::registers() const {
  return std::max(
      8, target_.vector_registers / std::max(1, items_ / target_.Lanes(real_)));
}

llvm::Type* Code::StripType(int width) const {
  const int lanes = width * items_;
  return lanes == 1 ? real_ : llvm::FixedVectorType::get(real_, lanes);
}

int64_t Code::ElementBytes() const {
  return items_ * real_->getScalarSizeInBits() / 8;
}

Num Code::Real(double constant, int width) {
  return {*this, llvm::ConstantFP::get(StripType(width), constant)};
}

Num Code::RealOf(Index index) {
  if (index.is_known()) return Real(static_cast<double>(index.offset()));
  const Num scalar(*this, builder_.CreateSIToFP(index.Emit(*this), real_));
  return {*this, scalar.As(*this, StripType())};
}

Index Code::IndexOf(Num whole) {
  auto* converted = llvm::dyn_cast<llvm::SIToFPInst>(whole.value());
  if (converted != nullptr && converted->getSrcTy()->isIntegerTy(64))
    return {*this, converted->getOperand(0)};
  return {*this, builder_.CreateFPToSI(whole.value(), builder_.getInt64Ty())};
}

Num Code::Truth(bool constant, int width) {
  return {*this,
          llvm::ConstantInt::getBool(
              llvm::CmpInst::makeCmpResultType(StripType(width)), constant)};
}

Num Code::Any(Num mask) {
  if (!mask.value()->getType()->isVectorTy()) return mask;
  if (mask.Is(0)) return {*this, builder_.getFalse()};
  if (active_ != nullptr) mask = mask & Num(*this, active_);
  return {*this, builder_.CreateOrReduce(AsCondition(mask))};
}

Num Code::Less(Index a, Index b) {
  if (a.base() == b.base())
    return {*this, builder_.getInt1(a.offset() < b.offset())};
  llvm::Value* left = a.Emit(*this);
  return {*this, builder_.CreateICmpSLT(left, b.Emit(*this))};
}

Num Code::Equal(Index a, Index b) {
  if (a.base() == b.base())
    return {*this, builder_.getInt1(a.offset() == b.offset())};
  llvm::Value* left = a.Emit(*this);
  return {*this, builder_.CreateICmpEQ(left, b.Emit(*this))};
}

Index Code::Choose(Num condition, Index chosen, Index other) {
  if (condition.Is(1)) return chosen;
  if (condition.Is(0)) return other;
  llvm::Value* first = chosen.Emit(*this);
  llvm::Value* choice =
      builder_.CreateSelect(condition.value(), first, other.Emit(*this));
  // Or the back end may make a branch of it.
  if (auto* select = llvm::dyn_cast<llvm::SelectInst>(choice)) {
    select->setMetadata(
        llvm::LLVMContext::MD_unpredictable,
        llvm::MDBuilder(builder_.getContext()).createUnpredictable());
  }
  return {*this, choice};
}

Num Code::CompareColumns(llvm::CmpInst::Predicate predicate, Index start,
                         int width, Index other) {
  llvm::Type* integer = builder_.getIntNTy(real_->getScalarSizeInBits());
  // One broadcast then serves all the known columns of a row.
  const int64_t first = start.is_known() ? start.offset() : 0;
  const Index distance = other - start + first;
  llvm::Value* lane = builder_.getIntN(integer->getIntegerBitWidth(), 0);
  if (!distance.is_known()) {
    lane = variables_.Memoized({distance.base(), nullptr, 0}, [&] {
      return builder_.CreateTrunc(distance.base(), integer);
    });
  }
  llvm::SmallVector<llvm::Constant*> lanes;
  for (int index = 0; index < width * items_; ++index)
    lanes.push_back(llvm::ConstantInt::getSigned(
        integer, first + index / items_ - distance.offset()));
  if (lanes.size() == 1)
    return {*this, builder_.CreateICmp(predicate, lanes[0], lane)};
  return {*this,
          builder_.CreateICmp(predicate, llvm::ConstantVector::get(lanes),
                              Splat(lane, static_cast<int>(lanes.size())))};
}

Num Code::ColumnsFrom(Index start, int width, Index first) {
  return CompareColumns(llvm::CmpInst::ICMP_SGE, start, width, first);
}

Num Code::ColumnIs(Index start, int width, Index column) {
  return CompareColumns(llvm::CmpInst::ICMP_EQ, start, width, column);
}

llvm::BasicBlock* Code::NewBlock(const char* name) {
  llvm::BasicBlock* current = builder_.GetInsertBlock();
  return llvm::BasicBlock::Create(builder_.getContext(), name,
                                  current->getParent(), current->getNextNode());
}

llvm::MDNode* Code::WeightsFor(Odds odds) const {
  if (odds == Odds::kEven) return nullptr;
  return llvm::MDBuilder(builder_.getContext()).createUnlikelyBranchWeights();
}

void Code::If(Num condition, Odds odds, Block then, Block otherwise) {
  const auto side = [&](Block block) {
    variables_.EnterBranch();
    if (block) block();
    return variables_.LeaveBranch();
  };
  if (condition.Is(1)) return then();
  if (condition.Is(0)) return otherwise ? otherwise() : void();
  if (condition.value()->getType()->isVectorTy()) {
    const Variables::Assigned first = side(then);
    return variables_.Join(
        first, side(otherwise), [&](llvm::Value* a, llvm::Value* b) {
          return Select(condition, {*this, a}, {*this, b}).value();
        });
  }

  llvm::BasicBlock* join = NewBlock("linalg.join");
  llvm::BasicBlock* starts[] = {nullptr, NewBlock("linalg.else")};
  starts[0] = NewBlock(odds == Odds::kRare ? "linalg.rare" : "linalg.then");
  builder_.CreateCondBr(condition.value(), starts[0], starts[1],
                        WeightsFor(odds));
  Variables::Assigned assigned[2];
  llvm::BasicBlock* ends[2];
  for (const int index : {0, 1}) {
    builder_.SetInsertPoint(starts[index]);
    assigned[index] = side(index == 0 ? then : otherwise);
    ends[index] = builder_.CreateBr(join)->getParent();
  }
  builder_.SetInsertPoint(join);
  variables_.Join(assigned[0], assigned[1],
                  [&](llvm::Value* a, llvm::Value* b) {
                    llvm::PHINode* phi = builder_.CreatePHI(a->getType(), 2);
                    phi->addIncoming(a, ends[0]);
                    phi->addIncoming(b, ends[1]);
                    return phi;
                  });
}

void Code::Repeat(Odds odds, llvm::function_ref<Num()> body) {
  llvm::BasicBlock* header = NewBlock("linalg.loop");
  variables_.EnterLoop(builder_.CreateBr(header)->getParent(), header);
  builder_.SetInsertPoint(header);
  llvm::Value* again = body().value();
  llvm::BasicBlock* exit = NewBlock("linalg.done");
  llvm::Instruction* latch =
      builder_.CreateCondBr(again, header, exit, WeightsFor(odds));
  LeaveLoopAlone(*latch);
  variables_.LeaveLoop(latch->getParent());
  builder_.SetInsertPoint(exit);
}

void Code::While(llvm::function_ref<Num()> condition, Block body) {
  If(condition(), Odds::kEven, [&] {
    Repeat(Odds::kEven, [&] {
      body();
      return condition();
    });
  });
}

void Code::For(Index begin, Index end, Unroll unroll,
               llvm::function_ref<void(Index)> body, int64_t step) {
  if (begin.base() == end.base() &&
      (unroll == Unroll::kYes || end.offset() - begin.offset() <= step)) {
    for (int64_t i = 0; i < end.offset() - begin.offset(); i += step)
      body(begin + i);
    return;
  }
  If(Less(begin, end), Odds::kEven, [&] {
    Var counter(Num(*this, begin.Emit(*this)));
    llvm::Value* limit = end.Emit(*this);
    Repeat(Odds::kEven, [&] {
      const Index index(*this, Num(counter).value());
      body(index);
      llvm::Value* next = (index + step).Emit(*this);
      counter = Num(*this, next);
      return Num(*this, builder_.CreateICmpSLT(next, limit));
    });
  });
}

void Code::ForDown(Index begin, Index end, Unroll unroll,
                   llvm::function_ref<void(Index)> body) {
  For(0, end - begin, unroll, [&](Index done) { body(end - 1 - done); });
}

void Code::ForSpans(Index begin, Index end, int unit, int most, Unroll unroll,
                    llvm::function_ref<void(Index, int)> body) {
  const Index length = end - begin;
  if (length.is_known()) {
    const int64_t units = length.offset() / unit;
    if (units <= 0) return;
    // Spans of nearly one size leave no short one, whose sums would stall.
    const auto size = static_cast<int>(
        llvm::divideCeil(units, llvm::divideCeil(units, most)));
    const Index edge = begin + units / size * size * unit;
    For(begin, edge, unroll, [&](Index at) { body(at, size); }, size * unit);
    if (units % size != 0) body(edge, static_cast<int>(units % size));
    return;
  }
  Var next(Num(*this, begin.Emit(*this)));
  const auto span = [&](Index at, int size) {
    body(at, size);
    next = Num(*this, (at + size * unit).Emit(*this));
  };
  For(
      begin, end - (most * unit - 1), Unroll::kNo,
      [&](Index at) { span(at, most); }, most * unit);
  for (int size = llvm::bit_floor(most - 1U); size > 0; size /= 2) {
    const Index at(*this, Num(next).value());
    If(Less(at + (size * unit - 1), end), Odds::kEven, [&] { span(at, size); });
  }
}

void Code::Pin(Num x) {
  builder_.CreateIntrinsic(llvm::Intrinsic::fake_use, {x.value()});
}

llvm::Value* Code::Table(llvm::Constant* entries) {
  auto* table = new llvm::GlobalVariable(
      *builder_.GetInsertBlock()->getModule(), entries->getType(),
      /*isConstant=*/true, llvm::GlobalValue::PrivateLinkage, entries,
      "linalg.table");
  table->setUnnamedAddr(llvm::GlobalValue::UnnamedAddr::Global);
  return table;
}

llvm::Value* Code::Splat(llvm::Value* scalar, int lanes) {
  return variables_.Memoized({scalar, nullptr, lanes}, [&] {
    return builder_.CreateVectorSplat(lanes, scalar);
  });
}

llvm::Value* Code::Negated(llvm::Value* index) {
  return variables_.Memoized({nullptr, index, -1},
                             [&] { return builder_.CreateNSWNeg(index); });
}

llvm::Value* Code::Advance(llvm::Value* pointer, llvm::Value* index,
                           int64_t bytes) {
  return variables_.Memoized({pointer, index, bytes}, [&] {
    return builder_.CreatePtrAdd(
        pointer, builder_.CreateNSWMul(index, builder_.getInt64(bytes)));
  });
}

}  // namespace matlower::linalg
