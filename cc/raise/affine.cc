#include "cc/raise/affine.h"

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <utility>

#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"

namespace matlower::raising {
namespace {

using llvm::SCEV;

// With such steps, no sum over a nest's trips overflows.
constexpr unsigned kMaxStepBits = 31;

std::optional<int64_t> AsStep(const SCEV* value) {
  const auto* constant = llvm::dyn_cast<llvm::SCEVConstant>(value);
  if (constant == nullptr || !constant->getAPInt().isSignedIntN(kMaxStepBits))
    return std::nullopt;
  return constant->getAPInt().getSExtValue();
}

// ScalarEvolution gives up on a pointer that an inner loop moves on, as in
// `*out++`. This finds its step from where that loop leaves it.
class WalkingPointers : public llvm::SCEVRewriteVisitor<WalkingPointers> {
 public:
  static const SCEV* At(llvm::Value* value, const llvm::Loop* scope,
                        llvm::ScalarEvolution& evolution,
                        const llvm::Loop& root,
                        llvm::ArrayRef<const llvm::PHINode*> pending = {}) {
    return evolution.getSCEVAtScope(WalkingPointers(evolution, root, pending)
                                        .visit(evolution.getSCEV(value)),
                                    scope);
  }

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
  const SCEV* visitUnknown(const llvm::SCEVUnknown* unknown) {
    const auto* phi = llvm::dyn_cast<llvm::PHINode>(unknown->getValue());
    if (phi == nullptr || !root_.contains(phi) || pending_.size() > kMaxDepth ||
        llvm::is_contained(pending_, phi))
      return unknown;
    llvm::SmallVector<const llvm::PHINode*> pending(pending_);
    pending.push_back(phi);
    for (const llvm::Loop* loop : root_.getLoopsInPreorder()) {
      if (loop->getHeader() != phi->getParent()) continue;
      const auto from = [&](const llvm::BasicBlock* block,
                            const llvm::Loop* scope) {
        return At(phi->getIncomingValueForBlock(block), scope, SE, root_,
                  pending);
      };
      const SCEV* step =
          SE.getMinusSCEV(from(loop->getLoopLatch(), loop), unknown);
      if (!llvm::isa<llvm::SCEVConstant>(step)) break;
      return SE.getAddRecExpr(
          from(loop->getLoopPredecessor(), loop->getParentLoop()), step, loop,
          SCEV::FlagAnyWrap);
    }
    return unknown;
  }

 private:
  static constexpr size_t kMaxDepth = 4;

  WalkingPointers(llvm::ScalarEvolution& evolution, const llvm::Loop& root,
                  llvm::ArrayRef<const llvm::PHINode*> pending)
      : SCEVRewriteVisitor(evolution), root_(root), pending_(pending) {}

  const llvm::Loop& root_;
  llvm::ArrayRef<const llvm::PHINode*> pending_;
};

class Decomposer {
 public:
  Decomposer(llvm::ScalarEvolution& evolution, IterationSpace& space)
      : evolution_(evolution), space_(space) {}

  std::optional<Affine> Of(const SCEV* value) {
    if (!Varies(value)) return Affine{value};
    std::optional<Affine> result;
    if (const auto* recurrence = llvm::dyn_cast<llvm::SCEVAddRecExpr>(value)) {
      result = OfRecurrence(*recurrence);
    } else if (const auto* sum = llvm::dyn_cast<llvm::SCEVAddExpr>(value)) {
      result = OfSum(*sum);
    } else if (const auto* product = llvm::dyn_cast<llvm::SCEVMulExpr>(value)) {
      result = OfProduct(*product);
    } else if (const auto* cast =
                   llvm::dyn_cast<llvm::SCEVIntegralCastExpr>(value)) {
      result = OfCast(*cast);
    }
    if (result && !llvm::all_of(result->steps, llvm::isInt<kMaxStepBits>))
      return std::nullopt;
    return result;
  }

 private:
  bool Varies(const SCEV* value) const {
    return llvm::SCEVExprContains(value, [&](const SCEV* part) {
      if (const auto* recurrence = llvm::dyn_cast<llvm::SCEVAddRecExpr>(part))
        return recurrence->getLoop() == space_.root ||
               !recurrence->getLoop()->contains(space_.root);
      const auto* unknown = llvm::dyn_cast<llvm::SCEVUnknown>(part);
      return unknown != nullptr && !space_.IsInvariant(unknown->getValue());
    });
  }

  std::optional<Affine> OfRecurrence(const llvm::SCEVAddRecExpr& recurrence) {
    if (!space_.root->contains(recurrence.getLoop())) return std::nullopt;
    std::optional<Affine> result = Of(recurrence.getStart());
    const auto dim = space_.dims.find(recurrence.getLoop());
    if (dim == space_.dims.end()) return result;
    const std::optional<int64_t> step =
        AsStep(recurrence.getStepRecurrence(evolution_));
    if (!result || !step) return std::nullopt;
    result->steps[dim->second] += *step;
    return result;
  }

  std::optional<Affine> OfSum(const llvm::SCEVAddExpr& sum) {
    Affine result;
    llvm::SmallVector<const SCEV*> bases;
    for (const SCEV* operand : sum.operands()) {
      const std::optional<Affine> term = Of(operand);
      if (!term) return std::nullopt;
      bases.push_back(term->base);
      for (auto [total, step] : llvm::zip_equal(result.steps, term->steps))
        total += step;
    }
    result.base = evolution_.getAddExpr(bases);
    return result;
  }

  std::optional<Affine> OfProduct(const llvm::SCEVMulExpr& product) {
    const std::optional<int64_t> factor = AsStep(product.getOperand(0));
    if (!factor || product.getNumOperands() != 2) return std::nullopt;
    std::optional<Affine> result = Of(product.getOperand(1));
    if (!result) return std::nullopt;
    result->base = evolution_.getMulExpr(product.getOperand(0), result->base);
    for (int64_t& step : result->steps) step *= *factor;
    return result;
  }

  std::optional<Affine> OfCast(const llvm::SCEVIntegralCastExpr& cast) {
    std::optional<Affine> result = Of(cast.getOperand());
    if (!result) return std::nullopt;
    const SCEV* start = result->base;
    if (llvm::isa<llvm::SCEVTruncateExpr>(cast)) {
      result->base = evolution_.getTruncateExpr(start, cast.getType());
      return result;
    }
    const bool is_signed = llvm::isa<llvm::SCEVSignExtendExpr>(cast);
    const unsigned bits = start->getType()->getIntegerBitWidth();
    const auto [down, up] = result->Reach(space_.trips);
    if (bits >= 64 || !llvm::isUIntN(bits, up - down + 1)) return std::nullopt;
    const llvm::APInt lowest = is_signed ? llvm::APInt::getSignedMinValue(bits)
                                         : llvm::APInt::getZero(bits);
    const auto safe =
        llvm::ConstantRange::getNonEmpty(lowest + static_cast<uint64_t>(-down),
                                         lowest - static_cast<uint64_t>(up));
    if (!safe.contains(is_signed ? evolution_.getSignedRange(start)
                                 : evolution_.getUnsignedRange(start))) {
      if (llvm::isa<llvm::SCEVConstant>(start)) return std::nullopt;
      space_.guards.push_back({start, safe});
    }
    result->base = is_signed
                       ? evolution_.getSignExtendExpr(start, cast.getType())
                       : evolution_.getZeroExtendExpr(start, cast.getType());
    return result;
  }

  llvm::ScalarEvolution& evolution_;
  IterationSpace& space_;
};

}  // namespace

DimSet Affine::dims() const {
  DimSet dims = 0;
  for (int dim = 0; dim < kMaxDims; ++dim)
    dims |= steps[dim] != 0 ? Only(dim) : 0;
  return dims;
}

std::pair<int64_t, int64_t> Affine::Reach(const PerDim& trips) const {
  std::pair<int64_t, int64_t> reach;
  for (const auto [step, count] : llvm::zip_equal(steps, trips))
    (step < 0 ? reach.first : reach.second) += step * (count - 1);
  return reach;
}

bool IterationSpace::IsInvariant(llvm::Value* value) const {
  auto* inst = llvm::dyn_cast<llvm::Instruction>(value);
  return inst == nullptr || !root->contains(inst) || invariants.contains(inst);
}

std::optional<Affine> AffineOf(llvm::Value& value, const llvm::Loop* scope,
                               llvm::ScalarEvolution& evolution,
                               IterationSpace& space) {
  if (!evolution.isSCEVable(value.getType())) return std::nullopt;
  const size_t guards = space.guards.size();
  std::optional<Affine> result =
      Decomposer(evolution, space)
          .Of(WalkingPointers::At(&value, scope, evolution, *space.root));
  if (!result)
    space.guards.erase(space.guards.begin() + guards, space.guards.end());
  return result;
}

}  // namespace matlower::raising
