// Chooses which instructions should compute the transpose of their result.

#ifndef MATLOWER_CC_TRANSPOSE_ORIENTATION_H_
#define MATLOWER_CC_TRANSPOSE_ORIENTATION_H_

#include "cc/target/core_model.h"
#include "cc/transpose/reorient.h"

namespace matlower {

// Sinking and lifting are the same move: an instruction is reoriented, so that
// the transposes on some of its edges cancel and others appear. Each edge's
// cost depends on its two ends alone, so all are chosen together, shared values
// and loops included.
//
// Requires: `FoldTransposes` has run. Changes no IR.
Orientations ChooseOrientations(llvm::Function& function,
                                const llvm::LoopInfo& loops,
                                const CoreModel& core);

}  // namespace matlower

#endif  // MATLOWER_CC_TRANSPOSE_ORIENTATION_H_
