// Finds which elements a group has to compute.

#ifndef MATLOWER_CC_STACK_ANALYSIS_NEEDS_H_
#define MATLOWER_CC_STACK_ANALYSIS_NEEDS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "cc/stack/analysis/order.h"
#include "cc/stack/analysis/region.h"
#include "cc/stack/analysis/variation.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SmallBitVector.h"

namespace matlower::stack {

struct Needs {
  // Fails if something is needed that has no form for a group.
  static absl::StatusOr<Needs> Of(const Region& region, const Order& order,
                                  const Variation& variation);

  // The instructions that the group does, with their elements that are used.
  // One with no result, or with a struct, has one element.
  llvm::DenseMap<const llvm::Value*, llvm::SmallBitVector> live;
  // For a loop that is split: what each trip still does itself, and the values
  // that it takes from the group.
  llvm::DenseSet<const llvm::Value*> kept;
  llvm::DenseSet<const llvm::Value*> handed_over;
};

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_ANALYSIS_NEEDS_H_
