// Emits the loop that runs a group of a stack loop's trips side by side.

#ifndef MATLOWER_CC_STACK_GROUP_LOOP_H_
#define MATLOWER_CC_STACK_GROUP_LOOP_H_

#include <vector>

#include "cc/stack/stack_loop.h"
#include "cc/target/target.h"

namespace matlower {

struct GroupLoop {
  StackLoop source;
  // The trips in a group, and so the lanes of every vector: a power of two.
  int width = 0;
  // Computed in the source's preheader: its whole trips as an i64, and the
  // first address of each stream.
  llvm::Value* whole_trips = nullptr;
  std::vector<llvm::Value*> starts;
};

// The new loop goes ahead of the source, which is left to do the last trips. It
// does all of them if the streams overlap, and takes over at an early exit.
void EmitGroupLoop(const GroupLoop& loop, const Target& target,
                   bool allow_contract);

}  // namespace matlower

#endif  // MATLOWER_CC_STACK_GROUP_LOOP_H_
