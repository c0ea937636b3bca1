// Plans a nest's statements in a function of their own, to learn what they
// cost.

#ifndef MATLOWER_CC_RAISE_TRIAL_H_
#define MATLOWER_CC_RAISE_TRIAL_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "cc/raise/dependences.h"
#include "cc/raise/nest.h"
#include "cc/target/target.h"

namespace matlower::raising {

struct Trial {
  double cycles = 0;
  int64_t frame_bytes = 0;
};

// For a band of `trips` of the outermost loop. It fails as `EmitStatements`
// does.
absl::StatusOr<Trial> TryBand(const Nest& nest, const Dependences& dependences,
                              int64_t trips, const Target& target);

}  // namespace matlower::raising

#endif  // MATLOWER_CC_RAISE_TRIAL_H_
