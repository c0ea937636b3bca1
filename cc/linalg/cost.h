// How long an operation takes, for a lone matrix and for a group of items.
//
// The estimates are for calls that follow each other with nothing to wait for,
// and leave out the moves to and from lanes. Most are within a third of the
// truth on Zen 3, for square matrices of 2 to 32 rows.

#ifndef MATLOWER_CC_LINALG_COST_H_
#define MATLOWER_CC_LINALG_COST_H_

#include "cc/ir/linalg_ops.h"
#include "cc/target/target.h"

namespace matlower {

// These leave out the results that nothing extracts from `call`. Work that it
// shares with another call is counted for both.
double LoneCycles(const LinalgCall& call, const Target& target);
// For all `width` items together.
double GroupCycles(const LinalgCall& call, const Target& target, int width);

// One register's worth of items, or two where that hides enough latency to be
// worth twice the code.
int BestGroupWidth(const LinalgCall& call, const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_LINALG_COST_H_
