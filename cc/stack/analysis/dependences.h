// Finds whether the trips of a loop touch each other's memory.

#ifndef MATLOWER_CC_STACK_ANALYSIS_DEPENDENCES_H_
#define MATLOWER_CC_STACK_ANALYSIS_DEPENDENCES_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cc/stack/analysis/locals.h"
#include "cc/stack/analysis/region.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/IRBuilder.h"

namespace llvm {
class SCEVExpander;
}  // namespace llvm

namespace matlower::stack {

// The memory of some accesses. Trip i touches the bytes from `low` up to
// `high`, counted from `base + i * step`.
struct Area {
  llvm::Value* base = nullptr;
  // These three are null if the accesses may be anywhere in the object.
  const llvm::SCEV* step = nullptr;
  const llvm::SCEV* low = nullptr;
  const llvm::SCEV* high = nullptr;
  llvm::SmallVector<const llvm::Instruction*, 2> loads;
  llvm::SmallVector<const llvm::Instruction*, 2> stores;
};

// Two areas that only a test at run time can tell apart. One that is paired
// with itself must not reach into its next trip.
using AreaPair = std::pair<Area, Area>;

struct Dependences {
  // Fails if the loop does more to memory than to load and to store. A loop
  // that promises to have independent trips may also call functions.
  static absl::StatusOr<Dependences> Of(const Region& region,
                                        const Locals& locals,
                                        llvm::ScalarEvolution& evolution,
                                        llvm::AAResults& aliases);

  // Whether trips can run side by side, if `for_all` pass their tests.
  bool are_independent = true;
  std::vector<AreaPair> for_all;
  // The loads that may see a store of this loop. The others can be done ahead
  // of earlier trips, if `for_loads` pass their tests.
  llvm::DenseSet<const llvm::Instruction*> ordered_loads;
  std::vector<AreaPair> for_loads;
  bool has_calls = false;
};

bool PromisesIndependence(const llvm::Loop& loop);

// Whether the areas can be computed before `position`.
bool CanTestAhead(llvm::ArrayRef<AreaPair> pairs, llvm::SCEVExpander& expander,
                  const llvm::Instruction* position);

// An i1: whether any pair fails its test, in a loop of `repeats` + 1 trips.
llvm::Value* EmitOverlapTest(llvm::ArrayRef<AreaPair> pairs,
                             llvm::Value* repeats, llvm::SCEVExpander& expander,
                             llvm::IRBuilderBase& builder);

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_ANALYSIS_DEPENDENCES_H_
