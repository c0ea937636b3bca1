#include "cc/stack/analysis/dependences.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "cc/ir/matrix_loops.h"
#include "cc/memory/memory_op.h"
#include "cc/memory/overlap_check.h"
#include "cc/stack/analysis/kind.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

namespace matlower::stack {
namespace {

constexpr size_t kMaxAreas = 200;
constexpr size_t kMaxTests = 32;
// Sums of offsets of this size are far from wrapping.
constexpr unsigned kOffsetBits = 40;
// Areas that are fewer trips apart would fail their test in most calls.
constexpr int64_t kNearTrips = 64;

enum class Relation : uint8_t { kApart, kNeedsTest, kConflict };

std::optional<int64_t> AsOffset(const llvm::SCEV* value) {
  const auto* constant = llvm::dyn_cast<llvm::SCEVConstant>(value);
  if (constant == nullptr || !constant->getAPInt().isSignedIntN(kOffsetBits))
    return std::nullopt;
  return constant->getAPInt().getSExtValue();
}

class Analysis {
 public:
  Analysis(const Region& region, llvm::ScalarEvolution& evolution,
           llvm::AAResults& aliases)
      : region_(region), evolution_(evolution), aliases_(aliases) {}

  // `bytes` is null if it is not known.
  void Add(const llvm::Instruction& access, llvm::Value* pointer,
           const llvm::SCEV* bytes, bool writes) {
    Area area = AreaOf(pointer, bytes);
    (writes ? area.stores : area.loads).push_back(&access);
    (writes ? stores_ : loads_).push_back(std::move(area));
  }

  // Stores go first, so that each load joins the item that it reads. Fails if
  // the areas are too many.
  bool MergeAreas() {
    for (const Area& area : llvm::concat<const Area>(stores_, loads_)) {
      if (llvm::none_of(areas_,
                        [&](Area& other) { return Merge(other, area); }))
        areas_.push_back(area);
      if (areas_.size() > kMaxAreas) return false;
    }
    return true;
  }

  void Compare(Dependences& found) const {
    for (const auto [i, written] : llvm::enumerate(areas_)) {
      if (written.stores.empty()) continue;
      for (const auto [j, other] : llvm::enumerate(areas_)) {
        if (i != j && AreDistinct(written, other)) continue;
        const Relation relation =
            i == j ? AmongTrips(written) : Between(written, other);
        found.are_independent &= relation != Relation::kConflict;
        if (relation == Relation::kNeedsTest &&
            (other.stores.empty() || i <= j))
          found.for_all.emplace_back(written, other);
        const bool sees_earlier_trips =
            relation == Relation::kConflict && !StaysAhead(other, written);
        bool reads_ahead = false;
        for (const llvm::Instruction* load : other.loads) {
          if (sees_earlier_trips || Follows(*load, written)) {
            found.ordered_loads.insert(load);
          } else {
            reads_ahead = true;
          }
        }
        if (reads_ahead && relation == Relation::kNeedsTest)
          found.for_loads.emplace_back(written, other);
      }
    }
  }

 private:
  bool IsFixed(const llvm::SCEV* value) const {
    return IsKnownAhead(value, *region_.loop, evolution_);
  }

  // Adds to `area` all that `offset` can be. Fails if that is not bounded.
  bool Extend(Area& area, const llvm::SCEV* offset) const {
    const auto add = [&](const llvm::SCEV*& sum, const llvm::SCEV* term) {
      sum = evolution_.getAddExpr(sum, term);
      return true;
    };
    if (IsFixed(offset)) return add(area.low, offset) && add(area.high, offset);
    if (const auto* sum = llvm::dyn_cast<llvm::SCEVAddExpr>(offset)) {
      return llvm::all_of(sum->operands(), [&](const llvm::SCEV* term) {
        return Extend(area, term);
      });
    }
    if (const auto* counter = llvm::dyn_cast<llvm::SCEVAddRecExpr>(offset)) {
      const llvm::SCEV* step = counter->getStepRecurrence(evolution_);
      if (!IsFixed(step) || !Extend(area, counter->getStart())) return false;
      if (counter->getLoop() == region_.loop) return add(area.step, step);
      const llvm::SCEV* repeats =
          evolution_.getSymbolicMaxBackedgeTakenCount(counter->getLoop());
      if (!IsFixed(repeats) || !AsOffset(step)) return false;
      return add(evolution_.isKnownNegative(step) ? area.low : area.high,
                 evolution_.getMulExpr(step, evolution_.getTruncateOrZeroExtend(
                                                 repeats, step->getType())));
    }
    const llvm::ConstantRange range = evolution_.getSignedRange(offset);
    return range.getMinSignedBits() <= kOffsetBits / 2 &&
           add(area.low, evolution_.getConstant(range.getSignedMin())) &&
           add(area.high, evolution_.getConstant(range.getSignedMax()));
  }

  Area AreaOf(llvm::Value* pointer, const llvm::SCEV* bytes) const {
    const llvm::SCEV* address = evolution_.getSCEV(pointer);
    const auto* base =
        llvm::dyn_cast<llvm::SCEVUnknown>(evolution_.getPointerBase(address));
    if (base == nullptr) return {.base = pointer};
    const llvm::SCEV* offset = evolution_.removePointerBase(address);
    if (bytes == nullptr || !IsFixed(base) || !IsFixed(bytes) ||
        !offset->getType()->isIntegerTy(64) ||
        !bytes->getType()->isIntegerTy(64))
      return {.base = base->getValue()};
    const llvm::SCEV* zero = evolution_.getZero(offset->getType());
    Area area{
        .base = base->getValue(), .step = zero, .low = zero, .high = bytes};
    return Extend(area, offset) ? area : Area{.base = area.base};
  }

  std::optional<int64_t> Distance(const llvm::SCEV* from,
                                  const llvm::SCEV* to) const {
    return AsOffset(evolution_.getMinusSCEV(to, from));
  }

  // Takes in what lies in the same item, as the fields of a struct do.
  bool Merge(Area& area, const Area& added) const {
    if (area.base != added.base || area.step != added.step) return false;
    if (area.step != nullptr) {
      const std::optional<int64_t> lower = Distance(area.low, added.low);
      const std::optional<int64_t> higher = Distance(area.high, added.high);
      if (!lower || !higher) return false;
      const Area both{.step = area.step,
                      .low = *lower < 0 ? added.low : area.low,
                      .high = *higher > 0 ? added.high : area.high};
      const bool is_written = !area.stores.empty() || !added.stores.empty();
      if (is_written && AmongTrips(both) == Relation::kConflict) return false;
      area.low = both.low;
      area.high = both.high;
    }
    area.loads.append(added.loads);
    area.stores.append(added.stores);
    return true;
  }

  // Alias metadata is left out, and so are two bases that both change, since
  // what is known of those may hold within one trip only.
  bool AreDistinct(const Area& a, const Area& b) const {
    return (region_.loop->isLoopInvariant(a.base) ||
            region_.loop->isLoopInvariant(b.base)) &&
           aliases_.isNoAlias(a.base, b.base);
  }

  Relation AmongTrips(const Area& area) const {
    if (area.step == nullptr || area.step->isZero()) return Relation::kConflict;
    const std::optional<int64_t> step = AsOffset(area.step);
    const std::optional<int64_t> extent = Distance(area.low, area.high);
    if (!step || !extent) return Relation::kNeedsTest;
    return *extent <= std::abs(*step) ? Relation::kApart : Relation::kConflict;
  }

  Relation Between(const Area& a, const Area& b) const {
    if (a.step == nullptr || b.step == nullptr) return Relation::kConflict;
    if (a.base != b.base || a.step != b.step) return Relation::kNeedsTest;
    const std::optional<int64_t> step = AsOffset(a.step);
    const std::optional<int64_t> gap = Distance(a.high, b.low);
    const std::optional<int64_t> other_gap = Distance(b.high, a.low);
    if (!step || !gap || !other_gap) return Relation::kNeedsTest;
    return std::max(*gap, *other_gap) < kNearTrips * std::abs(*step)
               ? Relation::kConflict
               : Relation::kNeedsTest;
  }

  // Whether `read` is past all that earlier trips have done to `written`.
  bool StaysAhead(const Area& read, const Area& written) const {
    if (read.step == nullptr || read.step != written.step ||
        read.base != written.base)
      return false;
    const int64_t step = AsOffset(read.step).value_or(0);
    const std::optional<int64_t> overlap =
        step > 0 ? Distance(read.low, written.high)
                 : Distance(written.low, read.high);
    return step != 0 && overlap && *overlap <= std::abs(step);
  }

  // Whether one of the area's stores may come before `load` in the same trip.
  bool Follows(const llvm::Instruction& load, const Area& area) const {
    const int at = region_.PositionOf(load);
    const int inner = region_.InnerLoopAround(at);
    return llvm::any_of(area.stores, [&](const llvm::Instruction* store) {
      const int from = region_.PositionOf(*store);
      return (inner >= 0 && inner == region_.InnerLoopAround(from)) ||
             (from == at ? store->comesBefore(&load) : from < at);
    });
  }

  const Region& region_;
  llvm::ScalarEvolution& evolution_;
  llvm::AAResults& aliases_;
  // These have one access each.
  std::vector<Area> stores_;
  std::vector<Area> loads_;
  std::vector<Area> areas_;
};

}  // namespace

bool PromisesIndependence(const llvm::Loop& loop) {
  return loop.getLoopLatch()->getTerminator()->hasMetadata(kIndependentTrips);
}

absl::StatusOr<Dependences> Dependences::Of(const Region& region,
                                            const Locals& locals,
                                            llvm::ScalarEvolution& evolution,
                                            llvm::AAResults& aliases) {
  const bool is_promised = PromisesIndependence(*region.loop);
  bool shares_a_local = false;
  Dependences found;
  Analysis analysis(region, evolution, aliases);
  for (llvm::Instruction* inst : region.instructions) {
    const Kind kind = KindOf(*inst);
    const std::optional<MemoryOp> op = MemoryOp::Of(*inst);
    const auto add = [&](llvm::Value* pointer, const llvm::SCEV* bytes,
                         bool writes) {
      if (locals.Find(pointer) != nullptr) return;
      shares_a_local |=
          writes && llvm::isa<llvm::AllocaInst>(
                        llvm::getUnderlyingObject(pointer, /*MaxLookup=*/0));
      analysis.Add(*inst, pointer, bytes, writes);
    };
    const auto* fill = llvm::dyn_cast<llvm::MemIntrinsic>(inst);
    if (op && op->IsSimple()) {
      const std::optional<MemoryLayout> layout = op->Layout();
      add(op->pointer,
          layout ? evolution.getConstant(llvm::APInt(64, layout->SpanBytes()))
                 : nullptr,
          op->stored != nullptr);
    } else if (fill != nullptr && kind == Kind::kItemCall) {
      const llvm::SCEV* bytes = evolution.getSCEV(fill->getLength());
      if (const auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(fill))
        add(copy->getRawSource(), bytes, /*writes=*/false);
      add(fill->getRawDest(), bytes, /*writes=*/true);
    } else if ((inst->mayHaveSideEffects() || inst->mayReadFromMemory() ||
                llvm::isa<llvm::AllocaInst>(inst)) &&
               kind != Kind::kHint && kind != Kind::kPrefetch &&
               kind != Kind::kGroupCall) {
      if (!is_promised || kind != Kind::kItemCall)
        return Declined("it has " + Describe(*inst));
      found.has_calls = true;
    }
  }
  if (!analysis.MergeAreas()) return Declined("it touches too many arrays");
  analysis.Compare(found);
  // Neither promise covers a local that the trips take turns with.
  if (!shares_a_local && (is_promised || region.loop->isAnnotatedParallel())) {
    found.are_independent = true;
    found.for_all.clear();
  } else if (found.for_all.size() > kMaxTests) {
    return Declined("too many of its arrays may overlap; try restrict");
  }
  return found;
}

bool CanTestAhead(llvm::ArrayRef<AreaPair> pairs, llvm::SCEVExpander& expander,
                  const llvm::Instruction* position) {
  const auto is_safe = [&](const Area& area) {
    return expander.isSafeToExpandAt(area.step, position) &&
           expander.isSafeToExpandAt(area.low, position) &&
           expander.isSafeToExpandAt(area.high, position);
  };
  return llvm::all_of(pairs, [&](const AreaPair& pair) {
    return is_safe(pair.first) && is_safe(pair.second);
  });
}

llvm::Value* EmitOverlapTest(llvm::ArrayRef<AreaPair> pairs,
                             llvm::Value* repeats, llvm::SCEVExpander& expander,
                             llvm::IRBuilderBase& builder) {
  const auto expand = [&](const llvm::SCEV* value) {
    llvm::Value* result =
        expander.expandCodeFor(value, nullptr, builder.GetInsertPoint());
    // An access that no trip reaches may have a meaningless offset.
    return llvm::isa<llvm::Constant>(result) ? result
                                             : builder.CreateFreeze(result);
  };
  const auto bytes_between = [&](llvm::Value* begin, llvm::Value* end) {
    return builder.CreatePtrDiff(builder.getInt8Ty(), end, begin);
  };
  llvm::Value* any = builder.getFalse();
  for (const auto& [a, b] : pairs) {
    OverlapCheck check(builder);
    llvm::SmallVector<AddressRange, 2> firsts;
    llvm::SmallVector<AddressRange, 2> wholes;
    for (const Area* area : {&a, &b}) {
      llvm::Value* low = expand(area->low);
      llvm::Value* high = expand(area->high);
      firsts.push_back({builder.CreatePtrAdd(area->base, low),
                        builder.CreatePtrAdd(area->base, high)});
      any = builder.CreateOr(builder.CreateIsNotNull(builder.CreateLShr(
                                 builder.CreateSub(high, low), kOffsetBits)),
                             any);
      wholes.push_back(check.SweptTo(
          firsts.back(), builder.CreatePtrAdd(
                             firsts.back().begin,
                             builder.CreateMul(repeats, expand(area->step)))));
    }
    check.Compare(wholes[0], wholes[1]);
    llvm::Value* fails = check.any();
    if (a.step == b.step && !a.step->isZero()) {
      // Within one item, accesses keep their order.
      llvm::Value* step = builder.CreateBinaryIntrinsic(
          llvm::Intrinsic::abs, expand(a.step), builder.getFalse());
      fails = builder.CreateAnd(
          fails, builder.CreateOr(
                     builder.CreateICmpSGT(
                         bytes_between(firsts[0].begin, firsts[1].end), step),
                     builder.CreateICmpSGT(
                         bytes_between(firsts[1].begin, firsts[0].end), step)));
    }
    any = builder.CreateOr(fails, any);
  }
  return builder.CreateFreeze(any);
}

}  // namespace matlower::stack
