// Whether a nest is better off raised, and in what bands.

#ifndef MATLOWER_CC_RAISE_GAIN_H_
#define MATLOWER_CC_RAISE_GAIN_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "cc/raise/dependences.h"
#include "cc/raise/nest.h"
#include "cc/target/target.h"

namespace matlower::raising {

// Returns how many trips of the outermost loop the statements do at once. That
// is all of them, unless their temporaries would then outgrow a small frame. An
// error's message completes "not raised:". Leaves the function as it was.
absl::StatusOr<int64_t> ChooseBand(const Nest& nest,
                                   const Dependences& dependences,
                                   const Target& target);

}  // namespace matlower::raising

#endif  // MATLOWER_CC_RAISE_GAIN_H_
