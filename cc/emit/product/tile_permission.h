// Whether generated code may use AMX tiles, found out at run time.

#ifndef MATLOWER_CC_EMIT_PRODUCT_TILE_PERMISSION_H_
#define MATLOWER_CC_EMIT_PRODUCT_TILE_PERMISSION_H_

#include "llvm/IR/IRBuilder.h"

namespace matlower {

// An i1: Linux lets the process use tiles, and this thread has none configured
// that a new configuration would destroy. A module asks Linux once.
llvm::Value* EmitTilesAreFree(llvm::IRBuilderBase& builder);

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_PRODUCT_TILE_PERMISSION_H_
