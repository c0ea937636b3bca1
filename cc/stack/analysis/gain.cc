#include "cc/stack/analysis/gain.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "cc/cost/instruction.h"
#include "cc/ir/linalg_ops.h"
#include "cc/linalg/cost.h"
#include "cc/plan/inner_step.h"
#include "cc/stack/analysis/kind.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

namespace matlower::stack {
namespace {

constexpr int kMaxWidth = 16;
// This bounds the time to compile what is unrolled.
constexpr double kMaxOperations = 20'000;
// Straight code that is longer than this spills no more for each operation.
constexpr double kMostSpillingOperations = 1500;
constexpr int64_t kMaxFrameBytes = 384 << 10;
// What loops over slots add to their arithmetic.
constexpr double kLoopFactor = 1.2;
// A branch that differs between items is mispredicted now and then.
constexpr double kDivergentBranchCycles = 3;
constexpr double kCallCycles = 30;
// What is left of one item's product however many zeros it skips.
constexpr double kLeastSparseShare = 0.45;
// What a factorisation adds while the work after it waits for its result.
constexpr double kFactorisationWait = 15;
// One at a time, about this many items or trips are in flight.
constexpr double kOverlappingItems = 3;

bool IsInLanes(const llvm::Value& value, const StackLoop& loop) {
  return loop.needs.live.contains(&value) && loop.variation.IsVarying(&value);
}

// The widest element in memory or in a matrix decides. Indices and flags among
// floats don't.
int FullWidth(const StackLoop& loop, const Target& target) {
  int of_floats = 0;
  int of_integers = kMaxWidth;
  for (const llvm::Instruction* inst : loop.region.instructions) {
    if (!IsInLanes(*inst, loop)) continue;
    const llvm::Type* type =
        (KindOf(*inst) == Kind::kStore ? inst->getOperand(0) : inst)->getType();
    if (type->isFPOrFPVectorTy()) {
      const int lanes =
          std::min(kMaxWidth, target.Lanes(type->getScalarType()));
      of_floats = of_floats == 0 ? lanes : std::min(of_floats, lanes);
    } else if (type->isIntOrIntVectorTy()) {
      of_integers = std::min(of_integers, target.Lanes(type->getScalarType()));
    }
  }
  const int lanes = of_floats != 0 ? of_floats : of_integers;
  return target.PrefersHalves() ? lanes / 2 : lanes;
}

// As `#pragma clang loop vectorize_width` gives it.
std::optional<int> AskedWidth(const llvm::Loop& loop) {
  const std::optional<llvm::ElementCount> count =
      llvm::getOptionalElementCountLoopAttribute(&loop);
  if (!count || !count->isFixed() || !count->isVector() ||
      !llvm::isPowerOf2_32(count->getFixedValue()))
    return std::nullopt;
  return std::min<unsigned>(count->getFixedValue(), kMaxWidth);
}

// The most bytes that one item has in slots at a time.
int64_t PeakBytes(const StackLoop& loop) {
  int64_t bytes = 0;
  for (const Local& local : loop.locals.all()) bytes += local.bytes;
  int64_t peak = bytes;
  const auto bytes_of = [](const llvm::Value& value) {
    return ElementCount(value) * value.getType()->getScalarSizeInBits() / 8;
  };
  llvm::DenseSet<const llvm::Value*> seen;
  for (const llvm::Instruction* inst :
       llvm::reverse(loop.region.instructions)) {
    if (!IsInLanes(*inst, loop)) continue;
    for (const llvm::Value* operand : ValueOperands(*inst)) {
      if (IsInLanes(*operand, loop) && seen.insert(operand).second)
        bytes += bytes_of(*operand);
    }
    peak = std::max(peak, bytes);
    if (seen.contains(inst)) bytes -= bytes_of(*inst);
  }
  return peak;
}

class Estimate {
 public:
  Estimate(const StackLoop& loop, const ShapeMap& shapes, const Target& target,
           int width)
      : loop_(loop),
        shapes_(shapes),
        target_(target),
        width_(width),
        alone_(loop.order.is_split ? 0 : target.core.scalar_cycles) {
    for (llvm::Instruction* inst : loop.region.instructions) {
      if (!loop.needs.live.contains(inst)) continue;
      const Odds& odds = loop.odds[loop.region.PositionOf(*inst)];
      weight_ = odds.in_group;
      const double lone = Alone(*inst);
      if (IsOnChain(*inst)) chained_.insert(inst);
      if (!loop.needs.kept.contains(inst)) {
        alone_ += odds.alone * (odds.is_in_vector_loop
                                    ? CyclesPerVector(*inst, target) *
                                          (lone > 0 ? 1.0 : 0.0) / width
                                    : std::max(lone, Waiting(*inst)));
      }
      if (loop.variation.IsVarying(inst)) {
        AddInLanes(*inst);
      } else {
        other_ += weight_ * lone;
      }
      if (loop.needs.handed_over.contains(inst)) AddHandover(*inst);
    }
  }

  double alone() const { return alone_; }
  double operations() const { return operations_; }
  double CyclesPerItem() const {
    return (other_ + unrolled_ * GroupSpillFactor(std::min(
                                     operations_, kMostSpillingOperations))) /
           width_;
  }

 private:
  double Alone(llvm::Instruction& inst) const {
    switch (KindOf(inst)) {
      case Kind::kPhi:
      case Kind::kAddress:
      case Kind::kField:
      case Kind::kPrefetch:
        return 0;
      case Kind::kBranch:
        return loop_.variation.IsVarying(&inst) &&
                       !inst.hasMetadata(llvm::LLVMContext::MD_prof)
                   ? kDivergentBranchCycles
                   : 0;
      case Kind::kItemCall:
        return kCallCycles;
      case Kind::kGroupCall:
      case Kind::kWithOverflow:
      case Kind::kUnknown:
        return target_.core.scalar_cycles;
      case Kind::kLinalg:
        return AloneFactorising(llvm::cast<LinalgCall>(inst));
      default:
        break;
    }
    if (loop_.variation.StrideOf(&inst).value_or(0) != 0) return 0;
    const llvm::Value& value = WorkedOn(inst);
    const double whole = CyclesAlone(
        inst, shapes_.Of(&value).value_or(Shape{ElementCount(value), 1}),
        target_);
    if (const Sparsity* sparsity = SparsityOf(inst))
      return whole * std::lerp(kLeastSparseShare, 1, sparsity->Density());
    if (KindOf(inst) == Kind::kLoad) return whole * ShareUsed(inst);
    // The planner too can compute just a few elements of a product.
    return llvm::isa<MatrixMultiply>(inst) && !loop_.needs.live.at(&inst).all()
               ? std::min(whole, CountOf(inst) * CyclesPerVector(inst, target_))
               : whole;
  }

  // Whether `inst` needs a result of the last trip of an inner loop.
  bool IsOnChain(const llvm::Instruction& inst) const {
    const int at = loop_.region.PositionOf(inst);
    if (loop_.region.InnerLoopAround(at) < 0) return false;
    if (llvm::isa<llvm::PHINode>(inst) &&
        loop_.region.nodes[at].HeadsInnerLoop())
      return inst.getType()->isFPOrFPVectorTy();
    return llvm::any_of(inst.operand_values(), [&](const llvm::Value* operand) {
      return chained_.contains(operand);
    });
  }

  // The cycles for which an item alone waits for `inst`, with nothing else to
  // do.
  double Waiting(const llvm::Instruction& inst) const {
    if (!loop_.variation.IsVarying(&inst)) return 0;
    if (const auto* call = llvm::dyn_cast<LinalgCall>(&inst))
      return AloneFactorising(*call) + kFactorisationWait;
    // A local array is written in pieces, shortly before it is read.
    const std::optional<MemoryOp> op = MemoryOp::Of(inst);
    if (op && op->stored == nullptr && op->type->isVectorTy() &&
        loop_.locals.Find(op->pointer) != nullptr)
      return target_.core.forwarding_stall_cycles;
    return LatencyAlone(inst, target_) /
           (chained_.contains(&inst) ? 1 : kOverlappingItems);
  }

  const Sparsity* SparsityOf(const llvm::Instruction& inst) const {
    const auto found = loop_.sparsities.find(&inst);
    return found != loop_.sparsities.end() ? &found->second : nullptr;
  }

  // Neither way reads the parts of a matrix that nothing needs.
  double ShareUsed(const llvm::Instruction& access) const {
    const llvm::SmallBitVector& live = loop_.needs.live.at(&access);
    return static_cast<double>(live.count()) / static_cast<double>(live.size());
  }

  double AloneFactorising(const LinalgCall& call) const {
    const LinalgOp op = call.op();
    // One item at a time, a matrix that all share is factorised only once.
    const bool is_shared =
        op.kind == LinalgKind::kSolve &&
        loop_.region.loop->isLoopInvariant(call.getArgOperand(0));
    return LoneCycles(call, target_) * (is_shared ? 0.3 : 1);
  }

  // The vector operations of `inst` for a group.
  double CountOf(const llvm::Instruction& inst) const {
    if (IsReduction(inst))
      return static_cast<double>(ElementCount(WorkedOn(inst)));
    const auto* product = llvm::dyn_cast<MatrixMultiply>(&inst);
    return static_cast<double>(loop_.needs.live.at(&inst).count() *
                               (product != nullptr ? product->depth() : 1));
  }

  void Add(double count, double cycles, int64_t most_unrolled) {
    const bool is_unrolled = count <= static_cast<double>(most_unrolled);
    operations_ += std::min(count, static_cast<double>(most_unrolled));
    (is_unrolled ? unrolled_ : other_) +=
        weight_ * cycles * (is_unrolled ? 1 : kLoopFactor);
  }

  void AddAccess(const llvm::Instruction& inst, const MemoryOp& op) {
    MemoryLayout layout = op.Layout().value_or(MemoryLayout{});
    if (layout.IsDense()) layout.shape = {layout.shape.size(), 1};
    const Local* local = loop_.locals.Find(op.pointer);
    const std::optional<int64_t> stride = loop_.variation.StrideOf(op.pointer);
    const double share = ShareUsed(inst);
    const double count = share * static_cast<double>(layout.shape.size());
    if (local != nullptr && local->element != nullptr) {
      return Add(count, count * (stride ? 1 : width_), kMaxUnrolledElements);
    }
    const bool is_regular =
        stride && loop_.odds[loop_.region.PositionOf(inst)].is_mostly_full;
    Add(count,
        share * TransferCycles(layout, op.type->getScalarType(),
                               is_regular ? *stride : -1, width_, target_) +
            (is_regular ? 0 : width_ / 2.0),
        kMaxUnrolledElements);
  }

  void AddHandover(const llvm::Instruction& inst) {
    const int64_t count = ElementCount(inst);
    const MemoryLayout layout{{count, 1}, count, 1};
    llvm::Type* element = inst.getType()->getScalarType();
    other_ +=
        weight_ * (TransferCycles(layout, element, count, width_, target_) +
                   width_ / target_.core.loads_per_cycle);
  }

  void AddInLanes(const llvm::Instruction& inst) {
    if (const std::optional<MemoryOp> op = MemoryOp::Of(inst))
      return AddAccess(inst, *op);
    const double count = CountOf(inst);
    const double cycles = count * CyclesPerVector(inst, target_);
    switch (KindOf(inst)) {
      case Kind::kMove:
      case Kind::kField:
      case Kind::kPrefetch:
        return;
      case Kind::kLinalg:
        other_ += weight_ *
                  GroupCycles(llvm::cast<LinalgCall>(inst), target_, width_);
        return;
      case Kind::kItemCall:
        other_ += weight_ * kCallCycles * width_;
        return;
      case Kind::kBranch:
        return Add(1, target_.core.loop_cycles, 1);
      case Kind::kIndexedMove:
        return Add(count, cycles + width_, kMaxUnrolledElements);
      case Kind::kProduct:
        if (const Sparsity* sparsity = SparsityOf(inst)) {
          const double stores = static_cast<double>(ElementCount(inst)) /
                                target_.core.stores_per_cycle;
          return Add(count, cycles * sparsity->Density() + stores,
                     kMaxUnrolledTerms);
        }
        return Add(count, cycles, kMaxUnrolledTerms);
      default:
        // Each element of a slot is stored.
        return Add(count,
                   count > kMaxUnrolledElements && cycles > 0
                       ? std::max(cycles, count / target_.core.stores_per_cycle)
                       : cycles,
                   kMaxUnrolledElements);
    }
  }

  const StackLoop& loop_;
  const ShapeMap& shapes_;
  const Target& target_;
  int width_;
  double alone_;
  llvm::DenseSet<const llvm::Value*> chained_;
  double weight_ = 1;
  double operations_ = 0;
  // A group's cycles in straight code, which spills, and in all else.
  double unrolled_ = 0;
  double other_ = 0;
};

// Two registers of items hide the latency of an iterative factorisation.
int Widened(const StackLoop& loop, const Target& target, int width,
            double group_cycles) {
  for (const llvm::Instruction* inst : loop.region.instructions) {
    const auto* call = llvm::dyn_cast<LinalgCall>(inst);
    if (call != nullptr && IsInLanes(*call, loop) &&
        BestGroupWidth(*call, target) > width &&
        loop.odds[loop.region.PositionOf(*call)].in_group *
                GroupCycles(*call, target, width) >
            group_cycles / 2)
      return 2 * width;
  }
  return width;
}

// A group's loads and stores come in bursts, which light work cannot hide once
// a stack outgrows the cache. Such a loop prefetches each line of its items.
bool IsLightStream(const StackLoop& loop) {
  const auto count = [&](Kind kind) {
    return llvm::count_if(
        loop.region.instructions,
        [&](const llvm::Instruction* inst) { return KindOf(*inst) == kind; });
  };
  return loop.region.loop->isInnermost() && count(Kind::kLinalg) == 0 &&
         count(Kind::kPrefetch) >= 3;
}

// A dot-product kernel does several multiplies in each lane.
bool HasDotProducts(const StackLoop& loop, const Target& target) {
  return llvm::any_of(loop.region.instructions, [&](llvm::Instruction* inst) {
    auto* product = llvm::dyn_cast<MatrixMultiply>(inst);
    return product != nullptr && IsInLanes(*inst, loop) &&
           LikelyInnerStep(ProductMeaning::Of(*product, false), target).IsDot();
  });
}

}  // namespace

absl::StatusOr<Gain> EstimateGain(const StackLoop& loop, const ShapeMap& shapes,
                                  const Target& target) {
  const std::optional<int> asked = AskedWidth(*loop.region.loop);
  const int width = asked.value_or(FullWidth(loop, target));
  if (width < 2) return Declined("a register holds only one element");
  const auto* repeats = llvm::dyn_cast<llvm::SCEVConstant>(loop.region.repeats);
  if (!asked && repeats != nullptr && repeats->getAPInt().ult(width - 1))
    return Declined("it has too few trips");
  if (PeakBytes(loop) * width > kMaxFrameBytes)
    return Declined("a group of its items would not fit the cache");
  if (!asked && HasDotProducts(loop, target))
    return Declined("dot-product instructions are faster");

  // It must gain on the least of the CPUs that it may run on.
  Target least = target;
  least.core.splits_instructions |= target.core.may_split;
  const int judged_width = std::max(2, FullWidth(loop, least));
  const Estimate estimate(loop, shapes, least, judged_width);
  if (estimate.operations() > kMaxOperations) return Declined("it is too long");
  if (asked)
    return Gain{.width = width,
                .cycles = std::numeric_limits<double>::infinity()};
  constexpr double kBurstPenalty = 1.5;
  const double cycles =
      estimate.CyclesPerItem() * (IsLightStream(loop) ? kBurstPenalty : 1);

  if (cycles >= estimate.alone()) {
    if (loop.order.is_split) return Declined(loop.dependence);
    return Declined("an item would take about " +
                    llvm::Twine(std::lround(cycles)) + " cycles, against " +
                    llvm::Twine(std::lround(estimate.alone())));
  }
  return Gain{.width = Widened(loop, target, width, cycles * judged_width),
              .cycles = estimate.alone() - cycles};
}

}  // namespace matlower::stack
