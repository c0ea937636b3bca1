#include "cc/ir/lane_index.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/ConstantRange.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

// LLVM sees that a loop's exit test keeps its counter from being poison, but
// not that a counter made of defined values is never undef.
bool IsWellDefined(const llvm::Value* value) {
  const auto* phi = llvm::dyn_cast<llvm::PHINode>(value);
  llvm::BinaryOperator* update = nullptr;
  llvm::Value* start = nullptr;
  llvm::Value* step = nullptr;
  if (phi != nullptr && llvm::matchSimpleRecurrence(phi, update, start, step)) {
    return llvm::isGuaranteedNotToBeUndef(start) &&
           llvm::isGuaranteedNotToBeUndef(step) &&
           llvm::isGuaranteedNotToBePoison(phi);
  }
  return llvm::isGuaranteedNotToBeUndefOrPoison(value);
}

// Proves that integers are well defined and small. LLVM's own range analyses
// only speak of values that are not poison, so they cannot do this alone.
class BoundProver {
 public:
  BoundProver(const llvm::Instruction* position,
              llvm::ScalarEvolution* evolution)
      : position_(position), evolution_(evolution) {}

  // The most that `value` can be, if it is neither poison nor undef.
  std::optional<uint64_t> Maximum(llvm::Value* value, int depth = 0) const {
    std::optional<uint64_t> best;
    for (const std::optional<uint64_t> bound :
         {FromAssumptions(value), FromOperands(value, depth),
          FromAnalyses(value)}) {
      if (bound && *bound < kLimit)
        best = std::min(*bound, best.value_or(kLimit));
    }
    return best;
  }

 private:
  static constexpr int kMaxDepth = 4;
  static constexpr int kMaxUsersSearched = 16;
  // Products of bounds below this fit in 64 bits.
  static constexpr uint64_t kLimit = uint64_t{1} << 31;

  // Assuming a condition on poison is undefined, so an assumption proves both.
  std::optional<uint64_t> FromAssumptions(llvm::Value* value) const {
    namespace pm = llvm::PatternMatch;
    if (position_ == nullptr || llvm::isa<llvm::Constant>(value)) {
      return std::nullopt;
    }
    const auto assumes_here = [&](const llvm::User* user) {
      const auto* assume = llvm::dyn_cast<llvm::AssumeInst>(user);
      return assume != nullptr &&
             llvm::isValidAssumeForContext(assume, position_, nullptr,
                                           /*AllowEphemerals=*/true);
    };
    int budget = kMaxUsersSearched;
    for (llvm::User* user : value->users()) {
      if (budget-- == 0) break;
      uint64_t limit = 0;
      if (pm::match(user, pm::m_SpecificICmp(llvm::CmpInst::ICMP_ULT,
                                             pm::m_Specific(value),
                                             pm::m_ConstantInt(limit))) &&
          limit != 0 && llvm::any_of(user->users(), assumes_here)) {
        return limit - 1;
      }
    }
    return std::nullopt;
  }

  std::optional<uint64_t> FromAnalyses(llvm::Value* value) const {
    if (!IsWellDefined(value)) return std::nullopt;
    llvm::ConstantRange range =
        llvm::computeConstantRange(value, /*ForSigned=*/false);
    if (evolution_ != nullptr) {
      range = range.intersectWith(
          evolution_->getUnsignedRange(evolution_->getSCEV(value)));
    }
    return range.getUnsignedMax().getLimitedValue();
  }

  // Arithmetic that stays below the sign bit breaks no nuw, nsw or nneg flag.
  std::optional<uint64_t> FromOperands(llvm::Value* value, int depth) const {
    auto* inst = llvm::dyn_cast<llvm::Instruction>(value);
    if (depth == kMaxDepth || inst == nullptr ||
        !llvm::isa<llvm::BinaryOperator, llvm::ZExtInst, llvm::SExtInst,
                   llvm::TruncInst>(inst)) {
      return std::nullopt;
    }
    const auto non_negative = [](std::optional<uint64_t> bound,
                                 const llvm::Value* of) {
      const unsigned bits = std::min(of->getType()->getScalarSizeInBits(), 64U);
      return bound && *bound < (uint64_t{1} << (bits - 1)) ? bound
                                                           : std::nullopt;
    };
    llvm::Value* first = inst->getOperand(0);
    const std::optional<uint64_t> lhs =
        non_negative(Maximum(first, depth + 1), first);
    if (!lhs || inst->isCast()) return non_negative(lhs, inst);
    const std::optional<uint64_t> rhs = Maximum(inst->getOperand(1), depth + 1);
    if (!rhs) return std::nullopt;
    return non_negative(Combine(*inst, *lhs, *rhs), inst);
  }

  static std::optional<uint64_t> Combine(const llvm::Instruction& inst,
                                         uint64_t lhs, uint64_t rhs) {
    const auto fits_under = [&](uint64_t low, unsigned high_operand) {
      return static_cast<unsigned>(llvm::bit_width(low)) <=
             llvm::computeKnownBits(inst.getOperand(high_operand),
                                    inst.getDataLayout())
                 .countMinTrailingZeros();
    };
    switch (inst.getOpcode()) {
      case llvm::Instruction::Add:
        return lhs + rhs;
      case llvm::Instruction::Mul:
        return lhs * rhs;
      case llvm::Instruction::Shl:
        if (rhs < std::min(32U, inst.getType()->getScalarSizeInBits())) {
          return lhs << rhs;
        }
        return std::nullopt;
      case llvm::Instruction::Or:
        if (fits_under(lhs, 1) || fits_under(rhs, 0)) return lhs + rhs;
        return std::nullopt;
      default:
        return std::nullopt;
    }
  }

  const llvm::Instruction* position_;
  llvm::ScalarEvolution* evolution_;
};

// The instruction that the builder inserts next to, or null in an empty block.
const llvm::Instruction* PositionOf(const llvm::IRBuilderBase& builder) {
  const llvm::BasicBlock* block = builder.GetInsertBlock();
  if (builder.GetInsertPoint() != block->end()) {
    return &*builder.GetInsertPoint();
  }
  return block->empty() ? nullptr : &block->back();
}

}  // namespace

bool HasByteLanes(const llvm::Type* type) {
  return llvm::isa<llvm::FixedVectorType>(type) &&
         !type->isPtrOrPtrVectorTy() && type->getScalarSizeInBits() % 8 == 0;
}

bool IsLaneInRange(llvm::Value* index, uint64_t lanes,
                   const llvm::Instruction* position,
                   llvm::ScalarEvolution* evolution) {
  return BoundProver(position, evolution).Maximum(index).value_or(lanes) <
         lanes;
}

llvm::Value* InBoundsLane(llvm::IRBuilderBase& builder, llvm::Value* index,
                          uint64_t lanes, llvm::ScalarEvolution* evolution) {
  if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(index)) {
    return builder.getInt64(constant->getValue().getLimitedValue(lanes - 1));
  }
  const bool is_safe =
      IsLaneInRange(index, lanes, PositionOf(builder), evolution);
  llvm::Value* lane = builder.CreateZExtOrTrunc(index, builder.getInt64Ty());
  if (is_safe) return lane;
  return builder.CreateBinaryIntrinsic(llvm::Intrinsic::umin,
                                       builder.CreateFreeze(lane),
                                       builder.getInt64(lanes - 1));
}

}  // namespace matlower
