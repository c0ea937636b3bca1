#ifndef MATLOWER_CC_AMX_LOWER_CASTS_H_
#define MATLOWER_CC_AMX_LOWER_CASTS_H_

#include "absl/status/statusor.h"
#include "llvm/IR/Function.h"

namespace matlower {

// Replaces the casts between vectors and tiles with tile loads and stores.
//
// Before:
//   %v = load <256 x i32>, ptr %p
//   %t = call x86_amx @llvm.x86.cast.vector.to.tile.v256i32(<256 x i32> %v)
//   call void @llvm.x86.tilestored64.internal(i16 2, i16 8, ..., x86_amx %t)
// After:
//   %t = call x86_amx @llvm.x86.tileloadd64.internal(i16 2, i16 8, ptr %p,
//                                                    i64 8)
//   call void @llvm.x86.tilestored64.internal(i16 2, i16 8, ..., x86_amx %t)
//
// The bytes of a vector that lie outside the tile it was cast from are
// undefined, as they are in LLVM.
//
// Ensures: TileRegisterShapes(fn) has a value, and no block is unreachable.
// Returns whether `fn` changed. After an error it has the meaning it had.
absl::StatusOr<bool> LowerTileCasts(llvm::Function& fn);

}  // namespace matlower

#endif  // MATLOWER_CC_AMX_LOWER_CASTS_H_
