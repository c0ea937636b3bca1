// Makes the model of a core: LLVM's scheduling tables give the first figures,
// and a table of corrections has the last word.

#ifndef MATLOWER_CC_TARGET_DESCRIBE_CORE_H_
#define MATLOWER_CC_TARGET_DESCRIBE_CORE_H_

#include "absl/status/status.h"
#include "cc/target/core_model.h"
#include "cc/target/target.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

namespace llvm {
class MCSubtargetInfo;
}  // namespace llvm

namespace matlower {

// The function attribute that corrects the model for one function.
inline constexpr llvm::StringLiteral kCoreAttribute = "matlower-core";

// The model of `target`'s CPU, whose other fields are filled in. `subtarget` is
// null if LLVM has no back end for it.
CoreModel DescribeCore(const Target& target,
                       const llvm::MCSubtargetInfo* subtarget);

// Applies corrections such as "loads_per_cycle=3 loop_cycles=1.5", up to the
// first that has an unknown name or a value out of range.
absl::Status Correct(CoreModel& core, llvm::StringRef corrections);

// Visits each figure that a correction can name.
void ForEachFigure(const CoreModel& core,
                   llvm::function_ref<void(llvm::StringRef, double)> visit);

}  // namespace matlower

#endif  // MATLOWER_CC_TARGET_DESCRIBE_CORE_H_
