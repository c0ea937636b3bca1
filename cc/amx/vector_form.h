#ifndef MATLOWER_CC_AMX_VECTOR_FORM_H_
#define MATLOWER_CC_AMX_VECTOR_FORM_H_

#include "absl/status/status.h"
#include "llvm/IR/Function.h"

namespace matlower {

// Gives the many ways to write a tile program one form, in which tiles travel
// as vectors: phis, selects, loads and stores of x86_amx become those of
// vectors, and a vector cast to a tile and back is the vector again.
//
// Requires: no unreachable blocks.
// Ensures: each tile operand of a tile instruction is a tile instruction or a
// cast of its own, and each cast from a tile casts a tile instruction.
// Unimplemented, with `fn` untouched, if anything unknown handles a tile.
absl::Status CarryTilesAsVectors(llvm::Function& fn);

}  // namespace matlower

#endif  // MATLOWER_CC_AMX_VECTOR_FORM_H_
