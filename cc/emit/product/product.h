// The vector kernel for a product: a block of accumulators and a loop over k.

#ifndef MATLOWER_CC_EMIT_PRODUCT_PRODUCT_H_
#define MATLOWER_CC_EMIT_PRODUCT_PRODUCT_H_

#include <cstdint>
#include <optional>

#include "cc/emit/frame/expression.h"
#include "cc/emit/frame/frame.h"
#include "cc/emit/product/sparse_product.h"
#include "cc/emit/vector/arithmetic.h"
#include "cc/emit/vector/reader.h"
#include "cc/plan/plan.h"

namespace matlower {

class ProductKernel {
 public:
  // Emits the packing of the right operand, if the plan has any.
  ProductKernel(Frame& frame, const Step& step);

  // Emits what all blocks in these rows share. `row` is an i64.
  void BeginRows(llvm::Value* row, int64_t rows);

  // Narrows the current rows to one panel's, `offset` into those begun.
  void SelectPanel(llvm::Value* offset, int64_t rows);

  // The product's registers for `block`, which is in the current rows.
  Values Sums(const Block& block);

 private:
  // Adds `count` inner steps, from the i64 `first` on, to `sums`.
  using Steps = llvm::function_ref<void(llvm::Value* first, int64_t count,
                                        bool is_last, Values& sums)>;

  Values RunDepth(int64_t steps, bool peel_last, Values sums, Steps body);
  Values SumOuterProducts(const Block& block, const View& rhs, Values start);
  Values SumAlongDepth(const Block& block, const View& rhs);
  // Lanes of an operand, as the inner step takes them.
  llvm::Value* Read(Reader& reader, Role role, const Lanes& lanes);

  Frame& frame_;
  llvm::IRBuilderBase& builder_;
  const Step& step_;
  const Product& product_;
  Arithmetic arithmetic_;
  std::optional<SparseKernel> sparse_;
  View rhs_;
  // This is the left operand's part for the current rows.
  View lhs_;
  // What each of their registers' sums start from, if not from zero.
  Values corrections_;
};

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_PRODUCT_PRODUCT_H_
