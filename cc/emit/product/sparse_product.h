// The product kernel for an operand that is mostly zeros.

#ifndef MATLOWER_CC_EMIT_PRODUCT_SPARSE_PRODUCT_H_
#define MATLOWER_CC_EMIT_PRODUCT_SPARSE_PRODUCT_H_

#include <cstdint>
#include <vector>

#include "cc/emit/frame/expression.h"
#include "cc/emit/frame/frame.h"
#include "cc/emit/vector/arithmetic.h"
#include "cc/plan/plan.h"
#include "cc/plan/sparse_terms.h"

namespace matlower {

// Returns what `emit` makes of `step`. Where zeros can be skipped only if all
// is finite, that is tested, and the other case gets the step with a dense
// kernel.
Values EmitVersions(Frame& frame, const Step& step,
                    llvm::function_ref<Values(const Step&)> emit);

// A block's position along the sparse operand must be a constant.
class SparseKernel {
 public:
  SparseKernel(Frame& frame, const Step& step);

  // Builds these rows' vectors of a sparse left operand. `row` is an i64.
  void BeginRows(llvm::Value* row, int64_t rows);

  // `lhs` starts at the block's first row, and `rhs` at its first column.
  Values Sums(const Block& block, const View& lhs, const View& rhs);

 private:
  // A term, with its vector of the sparse operand.
  struct VectorTerm {
    Term term;
    llvm::Value* vector;
  };

  // Returns the terms for the register that is `lanes` from `origin` in the
  // result.
  std::vector<VectorTerm> VectorTermsOf(Lanes lanes, Coord origin);

  Frame& frame_;
  llvm::IRBuilderBase& builder_;
  const Step& step_;
  const Product& product_;
  const SparseOperand& sparse_;
  Arithmetic arithmetic_;
  // These are the terms of each register down the current rows.
  std::vector<std::vector<VectorTerm>> strips_;
};

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_PRODUCT_SPARSE_PRODUCT_H_
