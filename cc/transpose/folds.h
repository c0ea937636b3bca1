// Local rewrites that remove a transpose outright.

#ifndef MATLOWER_CC_TRANSPOSE_FOLDS_H_
#define MATLOWER_CC_TRANSPOSE_FOLDS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "cc/ir/matrix_ops.h"
#include "cc/ir/remarks.h"

namespace llvm {
class IRBuilderBase;
}  // namespace llvm

namespace matlower {

inline constexpr Remarks kTransposeRemarks("matlower-transposes");

llvm::Instruction* CreateTranspose(llvm::IRBuilderBase& builder,
                                   llvm::Value* input, Shape input_shape);

// Whether a transpose of `value` folds away: it is a constant or a splat.
bool TransposesForFree(const llvm::Value* value);

// Whether the user gives the same result for any order of the lanes.
bool IgnoresLaneOrder(const llvm::Use& use);

// The product operand that `use` is, or that it is widened to be; else null.
// Dot-product kernels look for that cast, so no transpose may come after it.
const llvm::Use* ProductOperandOf(const llvm::Use& use);

enum class Report : uint8_t { kNo, kYes };

// Removes pairs of transposes, and those of vectors, splats and constants or
// ahead of a reduction. Moves those between a widening cast and a product to
// before the cast. Returns whether `function` changed.
absl::StatusOr<bool> FoldTransposes(llvm::Function& function, Report report);

}  // namespace matlower

#endif  // MATLOWER_CC_TRANSPOSE_FOLDS_H_
