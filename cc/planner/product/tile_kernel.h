// Chooses AMX tiles for the int8 and bf16 products that are large enough.

#ifndef MATLOWER_CC_PLANNER_PRODUCT_TILE_KERNEL_H_
#define MATLOWER_CC_PLANNER_PRODUCT_TILE_KERNEL_H_

#include "cc/plan/plan.h"

namespace matlower {

// Whether `product` is one for tiles, if its operands can be read narrow.
bool SuitsTiles(const ProductMeaning& product, const Target& target);

// Gives `step`'s product a tile kernel beside its vector kernel, if it suits.
// `rhs_along_depth`: the right operand's columns are contiguous in memory.
void PlanTileKernel(Plan& plan, Step& step, bool rhs_along_depth);

// Takes the tiles from `target` where generated code can't have them: off
// Linux, with no C library to ask for permission through, or beside tile code
// of the program's own.
void RestrictTiles(const llvm::Function& function, Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_PRODUCT_TILE_KERNEL_H_
