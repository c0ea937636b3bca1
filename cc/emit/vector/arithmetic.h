// The arithmetic of a product: its inner step, and sums of accumulators.

#ifndef MATLOWER_CC_EMIT_VECTOR_ARITHMETIC_H_
#define MATLOWER_CC_EMIT_VECTOR_ARITHMETIC_H_

#include <cstdint>

#include "cc/emit/vector/loops.h"
#include "cc/plan/plan.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower {

class Arithmetic {
 public:
  Arithmetic(llvm::IRBuilderBase& builder, const Step& step);
  // This one multiplies and adds, and uses no dot-product instruction.
  Arithmetic(llvm::IRBuilderBase& builder, const ProductMeaning& meaning);

  llvm::Value* Zero(size_t width) const;
  // Adds two partial sums, which are to be computed side by side.
  llvm::Value* Merge(llvm::Value* a, llvm::Value* b) const;

  // `sum` plus the product of `lhs` and `rhs`, lane by lane; a null `sum` is an
  // empty one. For a dot product each lane is an i32 that holds a group of k.
  llvm::Value* Accumulate(llvm::Value* sum, llvm::Value* lhs,
                          llvm::Value* rhs) const;
  // Does the same for term `k` of a sum that has all its terms, in order.
  llvm::Value* AccumulateTerm(int64_t k, llvm::Value* sum, llvm::Value* lhs,
                              llvm::Value* rhs) const;

  // A vector whose lane i is the sum of all lanes of `vectors[i]`. Their number
  // and their width are powers of two, and the width is the greater.
  llvm::Value* SumAcrossLanes(Values vectors) const;

 private:
  bool IsUnfusedByChoice() const;
  llvm::Value* Fused(llvm::Value* sum, llvm::Value* lhs,
                     llvm::Value* rhs) const;
  llvm::Value* Add(llvm::Value* a, llvm::Value* b) const;
  llvm::Value* Multiply(llvm::Value* a, llvm::Value* b) const;
  llvm::Value* Dot(llvm::Value* sum, llvm::Value* lhs, llvm::Value* rhs) const;

  llvm::IRBuilderBase& builder_;
  ProductMeaning meaning_;
  InnerStep inner_;
  llvm::Type* element_;
  // These are the signs that the dot-product instruction gives the operands.
  bool lhs_signed_ = false;
  bool rhs_signed_ = false;
};

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_VECTOR_ARITHMETIC_H_
