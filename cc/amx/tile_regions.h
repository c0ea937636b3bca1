// Divides a function's tile code into regions with one configuration each.
// Changes no IR.

#ifndef MATLOWER_CC_AMX_TILE_REGIONS_H_
#define MATLOWER_CC_AMX_TILE_REGIONS_H_

#include <vector>

#include "cc/amx/tile_variables.h"
#include "llvm/ADT/MapVector.h"

namespace matlower {

// Where control enters or leaves a region.
struct TileBoundary {
  // The place is in front of this instruction or, if it is null, on the edge
  // `from`-`to`.
  llvm::Instruction* position = nullptr;
  llvm::BasicBlock* from = nullptr;
  llvm::BasicBlock* to = nullptr;
  TileVariableSet live;
};

// Loading a configuration clears all tile registers, and so may any call.
// Inside a region neither happens, and each variable keeps one register.
// Between regions, variables are in memory.
struct TileRegion {
  std::vector<const TileStep*> steps;
  llvm::SmallVector<TileBoundary, 1> entries;
  llvm::SmallVector<TileBoundary, 1> exits;
  llvm::SmallMapVector<TileVariable, unsigned, 8> registers;
  llvm::SmallVector<TileShape, kTileRegisters> shapes;  // By register.
  // It starts where the region before it ends, in the same block and with no
  // call in between.
  bool follows_previous = false;
};

// One region for the whole function if it can be; else one for each outermost
// loop that can be one, and the longest runs of steps in the other blocks.
// No region is entered on a path that runs no tile instruction.
std::vector<TileRegion> FindTileRegions(llvm::Function& fn,
                                        const TileVariables& variables);

}  // namespace matlower

#endif  // MATLOWER_CC_AMX_TILE_REGIONS_H_
