// Turns the calls that matlower/linalg.h makes into operations on values.
//
// C can't name a function after its operands' shapes, so the header calls one
// function for everything, with pointers. matlower/linalg_call.h describes it.

#ifndef MATLOWER_CC_LINALG_HEADER_CALLS_H_
#define MATLOWER_CC_LINALG_HEADER_CALLS_H_

#include "absl/status/statusor.h"

namespace llvm {
class Function;
}  // namespace llvm

namespace matlower {

bool HasHeaderCall(const llvm::Function& function);

// Each call becomes loads, an operation and stores. `row_major` says how
// clang's matrix types lie. Returns whether `function` changed, or an
// InvalidArgument error for a call whose shapes don't agree.
absl::StatusOr<bool> RaiseHeaderCalls(llvm::Function& function, bool row_major);

}  // namespace matlower

#endif  // MATLOWER_CC_LINALG_HEADER_CALLS_H_
