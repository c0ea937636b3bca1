// Recognises a loop whose trips can go side by side, wholly or in part.

#ifndef MATLOWER_CC_STACK_ANALYSIS_STACK_LOOP_H_
#define MATLOWER_CC_STACK_ANALYSIS_STACK_LOOP_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cc/ir/alias_analysis.h"
#include "cc/stack/analysis/dependences.h"
#include "cc/stack/analysis/locals.h"
#include "cc/stack/analysis/needs.h"
#include "cc/stack/analysis/odds.h"
#include "cc/stack/analysis/order.h"
#include "cc/stack/analysis/region.h"
#include "cc/stack/analysis/sparsity.h"
#include "cc/stack/analysis/variation.h"

namespace matlower::stack {

struct StackLoop {
  Region region;
  Locals locals;
  Order order;
  Variation variation;
  Needs needs;
  Sparsities sparsities;
  std::vector<Odds> odds;
  // These must pass before trips may go side by side.
  std::vector<AreaPair> tests;
  // For a loop that is split: why it is.
  std::string dependence;
  // For any other: its values that are used after it, and what they end as.
  std::vector<std::pair<llvm::Instruction*, const llvm::SCEV*>> last_values;
};

// The error's message says what stands in the way.
//
// Requires: the loops inside `loop` are in LCSSA form.
absl::StatusOr<StackLoop> MatchStackLoop(llvm::Loop& loop,
                                         llvm::LoopInfo& loops,
                                         LocalAliasAnalysis& analysis,
                                         llvm::ScalarEvolution& evolution);

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_ANALYSIS_STACK_LOOP_H_
