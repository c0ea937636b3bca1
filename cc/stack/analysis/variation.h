// Finds which values and branches differ between the items of a group.

#ifndef MATLOWER_CC_STACK_ANALYSIS_VARIATION_H_
#define MATLOWER_CC_STACK_ANALYSIS_VARIATION_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "cc/stack/analysis/locals.h"
#include "cc/stack/analysis/order.h"
#include "cc/stack/analysis/region.h"
#include "llvm/ADT/DenseMap.h"

namespace matlower::stack {

// What a node's branches do to a group.
struct Flow {
  // Its own branch may send items different ways.
  bool diverges = false;
  // Items may come here by different edges, or in different trips of a loop.
  bool is_join = false;
  // For an inner loop's header: items may leave the loop at different times.
  bool thins_out = false;
};

struct Variation {
  static Variation Of(const Region& region, const Locals& locals,
                      const Order& order, llvm::ScalarEvolution& evolution);

  // What each item adds to the value of the one before, if that is a constant.
  // It holds among the items that compute the value together.
  std::optional<int64_t> StrideOf(const llvm::Value* value) const {
    return strides.lookup_or(value, std::optional<int64_t>(0));
  }
  bool IsUniform(const llvm::Value* value) const {
    return StrideOf(value) == 0;
  }
  // Whether each item needs a lane of its own for it.
  bool IsVarying(const llvm::Value* value) const { return !StrideOf(value); }

  // Whatever is not listed is uniform.
  llvm::DenseMap<const llvm::Value*, std::optional<int64_t>> strides;
  // By position.
  std::vector<Flow> flow;
};

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_ANALYSIS_VARIATION_H_
