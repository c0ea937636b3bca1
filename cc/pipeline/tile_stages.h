// Connects the AMX stages to the pipeline.

#ifndef MATLOWER_CC_PIPELINE_TILE_STAGES_H_
#define MATLOWER_CC_PIPELINE_TILE_STAGES_H_

#include "absl/status/statusor.h"
#include "cc/pipeline/stages.h"

namespace matlower {

absl::StatusOr<bool> RunAmxTypes(llvm::Function& function,
                                 const StageContext& context);

// Also lowers the matrix products that emulation adds, so that the stage's
// output runs as it is.
absl::StatusOr<bool> RunAmxEmulate(llvm::Function& function,
                                   const StageContext& context);

}  // namespace matlower

#endif  // MATLOWER_CC_PIPELINE_TILE_STAGES_H_
