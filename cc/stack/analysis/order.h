// Splits a loop whose trips depend on each other. A group does ahead all that
// needs no earlier trip, and the loop itself then does the rest, in order.

#ifndef MATLOWER_CC_STACK_ANALYSIS_ORDER_H_
#define MATLOWER_CC_STACK_ANALYSIS_ORDER_H_

#include <cstdint>
#include <vector>

#include "cc/stack/analysis/dependences.h"
#include "cc/stack/analysis/locals.h"
#include "cc/stack/analysis/region.h"
#include "llvm/ADT/DenseSet.h"

namespace matlower::stack {

// What a group knows of a node.
enum class Reach : uint8_t {
  kRuns,
  // It knows which items get to this inner loop, but leaves it to each of them.
  kSkips,
  // Whether an item gets here depends on an earlier one.
  kUnknown,
};

struct Order {
  // The group does all the work.
  static Order Whole(const Region& region);
  static Order Split(const Region& region, const Locals& locals,
                     const Dependences& dependences);

  bool is_split = false;
  // Whether the group of a split loop does all the loads and stores, as it can
  // where only a sum or the like ties the trips together.
  bool stores_ahead = false;
  // By position.
  std::vector<Reach> reach;
  // The instructions that a group can't do.
  llvm::DenseSet<const llvm::Value*> ordered;

  bool IsOrdered(const llvm::Value* value) const {
    return ordered.contains(value);
  }
};

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_ANALYSIS_ORDER_H_
