// Keeps the structs that operations return out of the rest of a function.

#ifndef MATLOWER_CC_LINALG_FIELDS_H_
#define MATLOWER_CC_LINALG_FIELDS_H_

#include "absl/status/status.h"

namespace llvm {
class Function;
}  // namespace llvm

namespace matlower::linalg {

// Leaves each operation with no user but `extractvalue`s, and erases those with
// none. LLVM makes phis and selects of such structs, and these become one for
// each field that is read. Any other use is an Unimplemented error.
absl::Status SplitIntoFields(llvm::Function& function);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_FIELDS_H_
