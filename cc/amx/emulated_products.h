// What each tile product computes, as llvm.matrix IR.

#ifndef MATLOWER_CC_AMX_EMULATED_PRODUCTS_H_
#define MATLOWER_CC_AMX_EMULATED_PRODUCTS_H_

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Intrinsics.h"

namespace matlower {

// These count dwords: C is rows x cols, A is rows x depth, and B is depth x
// cols.
struct TileProductSize {
  unsigned rows;
  unsigned cols;
  unsigned depth;
};

// Emits C += A B for the product whose intrinsic on values is `id`. The tiles
// are in memory, aligned to 64 bytes and with rows 64 bytes apart.
void EmitMatrixProduct(llvm::IRBuilderBase& builder, llvm::Intrinsic::ID id,
                       TileProductSize size, llvm::Value* c, llvm::Value* a,
                       llvm::Value* b);

// What the row reader `id` makes of a row of sixteen dwords.
llvm::Value* ConvertTileRow(llvm::IRBuilderBase& builder,
                            llvm::Intrinsic::ID id, llvm::Value* row,
                            llvm::Type* result);

}  // namespace matlower

#endif  // MATLOWER_CC_AMX_EMULATED_PRODUCTS_H_
