// Evaluates a step's element-wise expression over one block, and stores it.

#ifndef MATLOWER_CC_EMIT_FRAME_EXPRESSION_H_
#define MATLOWER_CC_EMIT_FRAME_EXPRESSION_H_

#include <vector>

#include "cc/emit/frame/frame.h"
#include "cc/emit/vector/loops.h"
#include "cc/plan/plan.h"

namespace matlower {

// A rectangle of a step's result that is in registers all at once.
struct Block {
  // Where it starts: i64 values.
  llvm::Value* row = nullptr;
  llvm::Value* col = nullptr;
  Shape shape;
  std::vector<Lanes> registers;
};

// The block's registers of `step`'s result. `sums` are those of its product.
Values EvaluateBlock(Frame& frame, const Step& step, const Block& block,
                     llvm::ArrayRef<llvm::Value*> sums);

// The block's registers of the addend of `step`'s product, if it has one.
Values EvaluateAddend(Frame& frame, const Step& step, const Block& block);

// Stores `values`, which are `block`'s registers, to `result`.
void StoreBlock(llvm::IRBuilderBase& builder, const View& result,
                const Block& block, const Values& values);

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_FRAME_EXPRESSION_H_
