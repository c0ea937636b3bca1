// Whether a stack loop gains from having a lane for each item.

#ifndef MATLOWER_CC_STACK_GAIN_H_
#define MATLOWER_CC_STACK_GAIN_H_

#include "cc/shape/shape_map.h"
#include "cc/stack/stack_loop.h"
#include "cc/target/target.h"

namespace matlower {

// How many items to do at once: 1 if the loop is best left as it is.
int BestGroupWidth(const StackLoop& loop, const ShapeMap& shapes,
                   const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_STACK_GAIN_H_
