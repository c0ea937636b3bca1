// Decides which slots go on the heap, and where their block is given back.

#ifndef MATLOWER_CC_PLANNER_STORAGE_HEAP_BLOCK_H_
#define MATLOWER_CC_PLANNER_STORAGE_HEAP_BLOCK_H_

#include <cstdint>

#include "cc/plan/plan.h"

namespace matlower {

// What a function's slots may take of the stack. The rest go on the heap.
inline constexpr int64_t kMaxStackBytes = 256 << 10;
// The slots may take this much if they are live across calls that may never
// return.
inline constexpr int64_t kMaxStackBytesAcrossCalls = 4 << 20;

// Whether the slots are too large for the stack, and the function has a heap.
bool NeedsHeap(const Plan& plan);

// A call may leave the function by longjmp, which runs no cleanup. This adds a
// kRelease step ahead of each such call, in no order, and returns whether there
// was one.
bool AddReleases(Plan& plan);

// Moves the largest slots to the heap. Those that are live at a kRelease step
// stay on the stack. If they don't fit there either, the steps are dropped, and
// the block lasts as long as the function does.
void MoveExcessToHeap(Plan& plan);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_STORAGE_HEAP_BLOCK_H_
