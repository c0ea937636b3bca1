// The linalg stage: turns each factorisation of a lone matrix into code.

#ifndef MATLOWER_CC_LINALG_EXPAND_H_
#define MATLOWER_CC_LINALG_EXPAND_H_

#include "absl/status/statusor.h"
#include "cc/target/target.h"

namespace llvm {
class Function;
}  // namespace llvm

namespace matlower {

// Replaces the operations of cc/ir/linalg_ops.h with scalar and vector code.
//
// An operand that comes from a load is read where it lies, and a result that is
// only stored is written there. Transposes on the way change only the layout.
// Other values pass through elements or scratch memory, with matrix loads and
// stores that the emit stage fuses with their neighbours.
//
// Requires: `function` has no unreachable block, and `CheckLinalgCall` accepts
// its operations.
// Ensures: no operation remains. Returns whether `function` changed.
absl::StatusOr<bool> ExpandLinalg(llvm::Function& function,
                                  const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_LINALG_EXPAND_H_
