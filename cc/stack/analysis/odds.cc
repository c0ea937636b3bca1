#include "cc/stack/analysis/odds.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "cc/memory/memory_op.h"
#include "cc/stack/analysis/kind.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/ProfDataUtils.h"

namespace matlower::stack {
namespace {

constexpr double kUnknownTrips = 16;
constexpr double kRare = 0.02;
// A group runs a loop for as long as its slowest item does.
constexpr double kSlowestItem = 1.5;
// A side of a branch runs if any of about this many items takes it.
constexpr double kItems = 4;

// The chance that an item goes on to `to`, once it is at `from`.
double ChanceOf(const llvm::BasicBlock* to, const Node& from) {
  const llvm::Instruction& branch = *from.block->getTerminator();
  const auto targets = DistinctSuccessors(from.block);
  uint64_t first = 0;
  uint64_t second = 0;
  if (llvm::isa<llvm::BranchInst>(branch) && targets.size() == 2 &&
      llvm::extractBranchWeights(branch, first, second) && first + second > 0) {
    return static_cast<double>(targets[0] == to ? first : second) /
           static_cast<double>(first + second);
  }
  return 1 / static_cast<double>(std::max<int64_t>(
                 1, llvm::count_if(targets, [&](const llvm::BasicBlock* next) {
                   return from.loop->contains(next);
                 })));
}

// Whether LLVM's vectoriser is likely to take `loop`: straight scalar code that
// walks along arrays, and carries no floating-point number.
bool SuitsLoopVectorizer(const llvm::Loop& loop,
                         llvm::ScalarEvolution& evolution) {
  const auto walks_along = [&](const MemoryOp& op) {
    const llvm::SCEV* address = evolution.getSCEV(op.pointer);
    if (evolution.isLoopInvariant(address, &loop)) return op.stored == nullptr;
    const auto* counter = llvm::dyn_cast<llvm::SCEVAddRecExpr>(address);
    const auto* step = counter == nullptr
                           ? nullptr
                           : llvm::dyn_cast<llvm::SCEVConstant>(
                                 counter->getStepRecurrence(evolution));
    return step != nullptr && step->getAPInt().abs() == op.element_bytes;
  };
  const auto suits = [&](const llvm::Instruction& inst) {
    const std::optional<MemoryOp> op = MemoryOp::Of(inst);
    if (op) return !op->type->isVectorTy() && walks_along(*op);
    return !inst.getType()->isVectorTy() && !inst.getType()->isStructTy() &&
           !(llvm::isa<llvm::PHINode>(inst) &&
             inst.getType()->isFloatingPointTy() &&
             inst.getParent() == loop.getHeader());
  };
  return loop.isInnermost() &&
         evolution.hasLoopInvariantBackedgeTakenCount(&loop) &&
         llvm::all_of(loop.blocks(), [&](const llvm::BasicBlock* block) {
           return llvm::all_of(*block, suits);
         });
}

// Whether items often leave the inner loop at `header` at different times. The
// exits of failures don't count.
bool EndsUnevenly(const Region& region, const Variation& variation,
                  int header) {
  const Node& head = region.nodes[header];
  return variation.flow[header].thins_out &&
         llvm::any_of(llvm::seq(header, head.loop_end), [&](int at) {
           const Node& node = region.nodes[at];
           return variation.flow[at].diverges &&
                  llvm::any_of(DistinctSuccessors(node.block), [&](auto* to) {
                    return !head.loop->contains(to) &&
                           ChanceOf(to, node) >= kRare;
                  });
         });
}

}  // namespace

bool OnlyPolls(const llvm::Loop& loop) {
  return loop.getSubLoops().size() == 1 &&
         llvm::any_of(loop.blocks(), [&](const llvm::BasicBlock* block) {
           return !loop.getSubLoops().front()->contains(block) &&
                  llvm::any_of(*block, [](const llvm::Instruction& inst) {
                    return KindOf(inst) == Kind::kGroupCall;
                  });
         });
}

double GuessTrips(const llvm::Loop& loop, llvm::ScalarEvolution& evolution) {
  if (OnlyPolls(loop)) return 1;
  const double most = evolution.getSmallConstantMaxTripCount(&loop);
  if (most == 0) return kUnknownTrips;
  return evolution.getSmallConstantTripCount(&loop) != 0
             ? most
             : std::min(most, kUnknownTrips);
}

std::vector<Odds> GuessOdds(const Region& region, const Variation& variation,
                            llvm::ScalarEvolution& evolution) {
  // For a header, these leave out the loop's own trips.
  std::vector<Odds> entries(region.nodes.size());
  std::vector<Odds> odds(region.nodes.size());
  for (const auto [at, node] :
       llvm::drop_begin(llvm::enumerate(region.nodes))) {
    const bool is_after =
        llvm::is_contained(region.nodes[node.parent].after, at);
    Odds& entry = entries[at] = (is_after ? entries : odds)[node.parent];
    const int from = region.PositionOf(
        node.HeadsInnerLoop() ? node.loop->getLoopPredecessor()
                              : node.block->getUniquePredecessor());
    if (from >= 0 && !node.always_follows) {
      const double chance = ChanceOf(node.block, region.nodes[from]);
      const bool diverges = variation.flow[from].diverges;
      entry.alone *= chance;
      entry.in_group *= diverges ? std::min(1.0, chance * kItems) : chance;
      entry.is_rare |= chance < kRare;
      entry.is_mostly_full &= !diverges || chance > 1 - kRare;
    }
    odds[at] = entry;
    if (!node.HeadsInnerLoop()) continue;
    const double trips = GuessTrips(*node.loop, evolution);
    odds[at].alone *= trips;
    odds[at].is_in_vector_loop = SuitsLoopVectorizer(*node.loop, evolution);
    odds[at].in_group *= EndsUnevenly(region, variation, static_cast<int>(at))
                             ? 1 + (trips - 1) * kSlowestItem
                             : trips;
  }
  return odds;
}

}  // namespace matlower::stack
