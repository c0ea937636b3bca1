// Copies a product's operands into the order that its inner step reads.

#ifndef MATLOWER_CC_EMIT_PRODUCT_PACKING_H_
#define MATLOWER_CC_EMIT_PRODUCT_PACKING_H_

#include <cstdint>

#include "cc/emit/frame/frame.h"
#include "cc/emit/vector/view.h"
#include "cc/plan/plan.h"

namespace matlower {

// Applies the extension that `operand` is read through, if any, as far as
// `element`.
llvm::Value* Widen(llvm::IRBuilderBase& builder, const Node& operand,
                   llvm::Value* narrow, llvm::Type* element);

// The right operand of `step`'s product, packed first if the plan says so. For
// a dot product its elements are i32 groups of consecutive k.
View PrepareRhs(Frame& frame, const Step& step);

// Does the same for `rows` rows of the left operand, from the i64 `row` on:
//
//   k0 k1 k2 k3 ...          k0k1 k2k3 ...
//   a  b  c  d       ->      [ab] [cd]        one i32 each
//   e  f  g  h               [ef] [gh]
View PrepareLhs(Frame& frame, const Step& step, llvm::Value* row, int64_t rows);

// Carries out a kPack step.
void EmitPack(Frame& frame, const Step& step);

// The panel of the packed left operand that has `rows` rows, from the i64
// `offset` on among those that were packed together.
View PanelOf(Frame& frame, const Step& step, llvm::Value* offset, int64_t rows);

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_PRODUCT_PACKING_H_
