// Joins a fast method, which checks itself, to a careful one.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_FALLBACK_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_FALLBACK_H_

#include "cc/linalg/code/matrix.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

namespace matlower::linalg {

// What an operation gives. A result that is not wanted may be missing.
struct Outcome {
  llvm::SmallVector<Matrix, 4> results;
  // A whole number for each item.
  Num status;
};

// Leaves in `results` what `fast` writes there if `is_regular`, and otherwise
// what `careful` gives. Each item of a group chooses for itself. Returns the
// status, which is 0 after the fast method.
Num WithFallback(Num is_regular, llvm::ArrayRef<Matrix> results,
                 Code::Block fast, llvm::function_ref<Outcome()> careful);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_FALLBACK_H_
