#include "cc/ir/layout.h"

#include "cc/ir/matrix_ops.h"
#include "llvm/IR/InstIterator.h"

namespace matlower {
namespace {

void SwapArguments(llvm::CallBase& call, unsigned first, unsigned second) {
  call.getArgOperandUse(first).swap(call.getArgOperandUse(second));
}

}  // namespace

void FlipProduct(MatrixMultiply& product) {
  SwapArguments(product, 0, 1);
  SwapArguments(product, 2, 4);
  product.setCalledFunction(llvm::Intrinsic::getOrInsertDeclaration(
      product.getModule(), llvm::Intrinsic::matrix_multiply,
      {product.getType(), product.lhs()->getType(), product.rhs()->getType()}));
  llvm::LLVMContext& context = product.getContext();
  const llvm::AttributeList old = product.getAttributes();
  product.setAttributes(
      llvm::AttributeList::get(context, old.getFnAttrs(), old.getRetAttrs(),
                               {old.getParamAttrs(1), old.getParamAttrs(0)}));
}

void FlipLayout(llvm::Function& function) {
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    if (auto* product = llvm::dyn_cast<MatrixMultiply>(&inst)) {
      FlipProduct(*product);
    } else if (IsMatrixIntrinsic(&inst)) {
      // The other three end in rows, columns.
      auto& call = llvm::cast<llvm::CallBase>(inst);
      SwapArguments(call, call.arg_size() - 2, call.arg_size() - 1);
    }
  }
}

}  // namespace matlower
