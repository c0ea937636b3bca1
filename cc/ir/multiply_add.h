// A product whose sums start from a third matrix, as those of `C += A B` do in
// a loop nest. Adding C to a finished product would round differently.
//
//   <MN x T> @matlower.multiply_add.*(<MK x T> %a, <KN x T> %b,
//                                     i32 M, i32 K, i32 N, <MN x T> %c)
//
// Its matrices are always column-major. Its fast-math flags mean what they do
// on llvm.matrix.multiply.

#ifndef MATLOWER_CC_IR_MULTIPLY_ADD_H_
#define MATLOWER_CC_IR_MULTIPLY_ADD_H_

#include "cc/ir/matrix_ops.h"
#include "cc/ir/strided_ops.h"

namespace llvm {
class IRBuilderBase;
}  // namespace llvm

namespace matlower {

// Its first five arguments are those of a `MatrixMultiply`, but `isa` does not
// take a value for both. So a stage that knows no addend leaves it alone.
class MatrixMultiplyAdd : public MatrixMultiply {
 public:
  static constexpr unsigned kAddendOperand = 5;

  // Accepts only a well-formed call.
  static bool classof(const llvm::Value* value);

  llvm::Value* addend() const { return getArgOperand(kAddendOperand); }
};

// Whether `function` is a declaration with the operation's name.
bool IsMultiplyAdd(const llvm::Function& function);
// Whether `value` calls such a function, rightly or not.
bool CallsMultiplyAdd(const llvm::Value* value);

// `value` if it is a product of either kind, and otherwise null.
MatrixMultiply* AsProduct(llvm::Value* value);
const MatrixMultiply* AsProduct(const llvm::Value* value);
// What the sums of `product` start from, or null for zero.
llvm::Value* AddendOf(const MatrixMultiply& product);

llvm::CallInst* CreateMultiplyAdd(llvm::IRBuilderBase& builder,
                                  llvm::Value* lhs, llvm::Value* rhs,
                                  llvm::Value* addend, Shape result);

// Calls the pure function `stem.TYPE`, whose name goes on with the constant
// integers among `arguments`. LLVM may merge calls of one function whose
// arguments differ, and these have to stay constant.
llvm::CallInst* CallPureOp(llvm::IRBuilderBase& builder, llvm::StringRef stem,
                           llvm::Type* result,
                           llvm::ArrayRef<llvm::Value*> arguments);

llvm::CallInst* CreateView(llvm::IRBuilderBase& builder, llvm::Value* from,
                           const StridedLanes& lanes);

}  // namespace matlower

#endif  // MATLOWER_CC_IR_MULTIPLY_ADD_H_
