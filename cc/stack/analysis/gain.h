// Weighs a loop's trips side by side against the same trips one by one.

#ifndef MATLOWER_CC_STACK_ANALYSIS_GAIN_H_
#define MATLOWER_CC_STACK_ANALYSIS_GAIN_H_

#include "absl/status/statusor.h"
#include "cc/shape/shape_map.h"
#include "cc/stack/analysis/stack_loop.h"
#include "cc/target/target.h"

namespace matlower::stack {

struct Gain {
  // How many items to do at once.
  int width = 1;
  // What that saves in each trip.
  double cycles = 0;
};

// Fails if the loop is best left as it is. One that asks for a width gets it,
// whatever that costs.
absl::StatusOr<Gain> EstimateGain(const StackLoop& loop, const ShapeMap& shapes,
                                  const Target& target);

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_ANALYSIS_GAIN_H_
