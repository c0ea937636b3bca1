#include "cc/stack/stacks.h"

#include <optional>
#include <utility>
#include <vector>

#include "cc/ir/alias_analysis.h"
#include "cc/ir/attributes.h"
#include "cc/ir/matrix_loops.h"
#include "cc/ir/remarks.h"
#include "cc/shape/shape_map.h"
#include "cc/stack/gain.h"
#include "cc/stack/group_loop.h"
#include "cc/stack/stack_loop.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/Attributes.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

namespace matlower {
namespace {

constexpr Remarks kRemarks("matlower-stacks");

bool CanComputeAhead(const StackLoop& loop, llvm::SCEVExpander& expander) {
  const llvm::Instruction* entry =
      loop.loop->getLoopPredecessor()->getTerminator();
  return expander.isSafeToExpandAt(loop.whole_trips, entry) &&
         llvm::all_of(loop.streams, [&](const Stream& stream) {
           return expander.isSafeToExpandAt(stream.start, entry);
         });
}

void ComputeAhead(GroupLoop& loop, llvm::SCEVExpander& expander,
                  llvm::ScalarEvolution& evolution, llvm::Instruction* entry) {
  loop.whole_trips = expander.expandCodeFor(
      evolution.getNoopOrZeroExtend(
          loop.source.whole_trips, llvm::Type::getInt64Ty(entry->getContext())),
      nullptr, entry);
  for (const Stream& stream : loop.source.streams)
    loop.starts.push_back(expander.expandCodeFor(stream.start, nullptr, entry));
}

}  // namespace

bool VectorizeStacks(llvm::Function& function, const Target& target,
                     bool allow_contract) {
  if (function.hasOptSize() || function.hasOptNone() ||
      function.hasFnAttribute(llvm::Attribute::StrictFP)) {
    return false;
  }
  LocalAliasAnalysis analysis(function);
  llvm::LoopInfo loops(analysis.dominators());
  if (loops.empty()) return false;
  const ShapeMap shapes = InferShapes(function);

  // All analysis comes first, as emission leaves it out of date.
  std::vector<GroupLoop> chosen;
  {
    llvm::ScalarEvolution evolution =
        analysis.MakeScalarEvolution(function, loops);
    llvm::SCEVExpander expander(evolution, "stack", /*PreserveLCSSA=*/false);
    for (const auto [loop, first] :
         FindMatrixLoops(loops, analysis.dominators())) {
      std::optional<StackLoop> found =
          MatchStackLoop(*loop, evolution, analysis.results());
      if (!found || !CanComputeAhead(*found, expander)) continue;
      const int width = BestGroupWidth(*found, shapes, target);
      if (width == 1) continue;
      kRemarks.Applied(*first, "Vectorized",
                       "the loop does " + llvm::Twine(width) +
                           " items at once, one in each lane");
      chosen.push_back({.source = *std::move(found), .width = width});
    }
    for (GroupLoop& loop : chosen) {
      ComputeAhead(loop, expander, evolution,
                   EntryOf(*loop.source.loop, loops, analysis.dominators()));
    }
  }
  if (chosen.empty()) return false;
  for (const GroupLoop& loop : chosen)
    EmitGroupLoop(loop, target, allow_contract);
  AllowAddressTests(function);
  llvm::AttributeFuncs::updateMinLegalVectorWidthAttr(function,
                                                      target.vector_bits);
  return true;
}

}  // namespace matlower
