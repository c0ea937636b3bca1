// The transposes stage.

#ifndef MATLOWER_CC_TRANSPOSE_TRANSPOSES_H_
#define MATLOWER_CC_TRANSPOSE_TRANSPOSES_H_

#include "absl/status/statusor.h"
#include "cc/target/core_model.h"

namespace llvm {
class Function;
}  // namespace llvm

namespace matlower {

// Leaves the fewest and cheapest transposes that it can find, and brackets
// chains of products for the fewest operations where the flags allow.
//
// Before:                          After:
//   %at = transpose(%a)              %p.t = multiply(%b, %a)
//   %bt = transpose(%b)              %s.t = fadd %p.t, %c
//   %p = multiply(%at, %bt)          store %s.t
//   %s = fadd %p, transpose(%c)
//   store transpose(%s)
//
// Requires: `function` is column-major and has no unreachable block.
// Ensures: the control flow is unchanged, and so is every result, to the bit,
// unless a floating-point chain with `reassoc` was re-bracketed.
// Returns whether `function` changed.
absl::StatusOr<bool> OptimizeTransposes(llvm::Function& function,
                                        const CoreModel& core);

}  // namespace matlower

#endif  // MATLOWER_CC_TRANSPOSE_TRANSPOSES_H_
