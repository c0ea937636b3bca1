// The product kernel on AMX tiles.

#ifndef MATLOWER_CC_EMIT_PRODUCT_TILE_PRODUCT_H_
#define MATLOWER_CC_EMIT_PRODUCT_TILE_PRODUCT_H_

#include "cc/emit/frame/frame.h"
#include "cc/emit/vector/view.h"
#include "cc/plan/plan.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace matlower {

// Writes the result of `step`, whose product has a tile kernel, to `result`.
// `with_vectors` emits the same work for when tiles can't be had.
//
// The kernel names its registers, so LLVM's tile allocator is not involved and
// no tile instruction strays onto the other path.
void EmitTileProduct(Frame& frame, const Step& step, const View& result,
                     llvm::function_ref<void()> with_vectors);

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_PRODUCT_TILE_PRODUCT_H_
