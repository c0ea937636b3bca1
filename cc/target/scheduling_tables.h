// Reads a core's throughputs and latencies from the tables that LLVM schedules
// its instructions by.

#ifndef MATLOWER_CC_TARGET_SCHEDULING_TABLES_H_
#define MATLOWER_CC_TARGET_SCHEDULING_TABLES_H_

#include "cc/target/target.h"

namespace llvm {
class MCSubtargetInfo;
}  // namespace llvm

namespace matlower {

// Replaces those of `core`'s figures that the tables have. If the core is
// double-pumped, they are those of half-width instructions.
void ReadSchedulingTables(const Target& target,
                          const llvm::MCSubtargetInfo& subtarget,
                          CoreModel& core);

}  // namespace matlower

#endif  // MATLOWER_CC_TARGET_SCHEDULING_TABLES_H_
