// Turns the calls that matlower/linalg.h makes into operations on values.
//
// C can't name a function after its operands' shapes, so the header calls one
// function for everything, with pointers:
//
//   int matlower_linalg_call(const char* operation, int options,
//                            int element_bytes, ...);
//
// For each operand and then each result, in the order of cc/ir/linalg_ops.h,
// five arguments follow: a pointer, the rows, the columns, a stride in elements
// and a layout. The pointer is null for a result that is not wanted. All but
// pointers and strides are constants, even at -O0.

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
