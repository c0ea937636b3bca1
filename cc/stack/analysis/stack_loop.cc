#include "cc/stack/analysis/stack_loop.h"

#include <string>
#include <utility>

#include "cc/ir/matrix_loops.h"
#include "cc/stack/analysis/kind.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

namespace matlower::stack {
namespace {

// Returns whether all that is used after the loop is known ahead of it.
bool FindLastValues(StackLoop& found, llvm::ScalarEvolution& evolution,
                    llvm::SCEVExpander& expander) {
  const llvm::Loop& loop = *found.region.loop;
  for (llvm::Instruction* inst : found.region.instructions) {
    if (llvm::all_of(inst->users(), [&](const llvm::User* user) {
          return loop.contains(llvm::cast<llvm::Instruction>(user));
        }))
      continue;
    if (!evolution.isSCEVable(inst->getType())) return false;
    const llvm::SCEV* last =
        evolution.getSCEVAtScope(inst, loop.getParentLoop());
    if (!IsKnownAhead(last, loop, evolution) ||
        !expander.isSafeToExpandAt(last,
                                   loop.getLoopPredecessor()->getTerminator()))
      return false;
    found.last_values.emplace_back(inst, last);
  }
  return true;
}

// Why a group can't do all the work of its trips. Empty if it can.
std::string FindDependence(StackLoop& found, const Dependences& dependences,
                           llvm::ScalarEvolution& evolution,
                           llvm::SCEVExpander& expander) {
  const Region& region = found.region;
  if (!llvm::hasNItems(region.loop->getHeader()->phis(),
                       region.counters.size()))
    return "each trip takes a value from the one before";
  if (!dependences.are_independent)
    return "a trip may touch memory that another writes";
  if (region.may_leave_early || !region.tests_last)
    return "a trip may leave the loop";
  if (!FindLastValues(found, evolution, expander))
    return "a value of the last trip is used later";
  return "";
}

}  // namespace

absl::StatusOr<StackLoop> MatchStackLoop(llvm::Loop& loop,
                                         llvm::LoopInfo& loops,
                                         LocalAliasAnalysis& analysis,
                                         llvm::ScalarEvolution& evolution) {
  if (!SuitsScalarEvolution(*loop.getHeader(), analysis.dominators()))
    return Declined("too many branches lead up to it");
  absl::StatusOr<Region> matched =
      Region::Of(loop, loops, analysis.dominators(), evolution);
  if (!matched.ok()) return matched.status();
  StackLoop found;
  found.region = *std::move(matched);
  const Region& region = found.region;
  if (region.may_leave_early &&
      !loop.getHeader()->getParent()->hasFnAttribute(kWholeStacks))
    return Declined("it may end early, so the later items may not exist");

  found.locals = Locals(region, analysis.dominators());
  absl::StatusOr<Dependences> dependences =
      Dependences::Of(region, found.locals, evolution, analysis.results());
  if (!dependences.ok()) return dependences.status();
  llvm::SCEVExpander expander(evolution, "stack", /*PreserveLCSSA=*/false);
  found.dependence = FindDependence(found, *dependences, evolution, expander);
  if (found.dependence.empty()) {
    found.order = Order::Whole(region);
    found.tests = std::move(dependences->for_all);
  } else {
    if (dependences->has_calls) return Declined(found.dependence);
    found.last_values.clear();
    found.order = Order::Split(region, found.locals, *dependences);
    found.tests = std::move(found.order.stores_ahead ? dependences->for_all
                                                     : dependences->for_loads);
  }

  const llvm::Instruction* entry = loop.getLoopPredecessor()->getTerminator();
  if (!expander.isSafeToExpandAt(region.repeats, entry) ||
      !CanTestAhead(found.tests, expander, entry) ||
      !llvm::all_of(region.counters, [&](const auto& counter) {
        return expander.isSafeToExpandAt(counter.second, entry);
      }))
    return Declined("its bounds can't be computed ahead");

  found.variation = Variation::Of(region, found.locals, found.order, evolution);
  absl::StatusOr<Needs> needs = Needs::Of(region, found.order, found.variation);
  if (!needs.ok()) return needs.status();
  found.needs = *std::move(needs);
  found.sparsities =
      FindSparsities(region, found.needs, analysis.dominators(), evolution);
  found.odds = GuessOdds(region, found.variation, evolution);
  return found;
}

}  // namespace matlower::stack
