// Takes a group through the control flow of one trip.
//
// The group visits the blocks in the region's order, each with a mask of the
// items that are there, and skips those that no item enters. It repeats an
// inner loop for as long as any item does. Phis are variables, which each edge
// assigns for its own items.

#ifndef MATLOWER_CC_STACK_GROUP_WALK_H_
#define MATLOWER_CC_STACK_GROUP_WALK_H_

#include "cc/linalg/group.h"
#include "cc/stack/group/group.h"
#include "cc/stack/group/handover.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace matlower::stack {

// The header's counters must be set. `handover` is null unless the loop is
// split. `before_repeating` gets the mask of the items that go round an inner
// loop again.
void Walk(Group& group, GroupLinalg& linalg, Handover* handover,
          const Active& all,
          llvm::function_ref<void(llvm::Value*)> before_repeating);

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_GROUP_WALK_H_
