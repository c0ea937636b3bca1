// Tile instructions carried out on memory.

#ifndef MATLOWER_CC_AMX_SOFTWARE_TILES_H_
#define MATLOWER_CC_AMX_SOFTWARE_TILES_H_

#include <string>

#include "cc/amx/emulated_products.h"
#include "cc/amx/tile_ops.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower {

// 1024 aligned bytes with rows 64 bytes apart, and an i16 shape. Bytes outside
// the shape are arbitrary.
struct SoftwareTile {
  llvm::Value* memory;
  llvm::Value* rows;
  llvm::Value* bytes;
};

// Emits `instruction` on `tiles`, given in the order of its register operands,
// and on its pointer and stride or row index. Gives the `result` of a row
// reader, and null for the rest.
//
// The larger operations are calls to internal functions, which are added to the
// module as they are needed and compiled for the CPU of their caller.
llvm::Value* EmitInSoftware(llvm::IRBuilderBase& builder,
                            const TileInstruction& instruction,
                            llvm::ArrayRef<SoftwareTile> tiles,
                            llvm::ArrayRef<llvm::Value*> scalars,
                            llvm::Type* result);

}  // namespace matlower

#endif  // MATLOWER_CC_AMX_SOFTWARE_TILES_H_
