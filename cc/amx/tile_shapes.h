// The shapes of tiles, and of the vectors that carry them. Changes no IR.

#ifndef MATLOWER_CC_AMX_TILE_SHAPES_H_
#define MATLOWER_CC_AMX_TILE_SHAPES_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "cc/amx/tile_ops.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/MapVector.h"

namespace matlower {

struct InferredTileShape {
  // `shape.rows.constant()` is empty for a run-time size, which ToString names.
  TileShape shape;
  // The tile instruction that fixes the shape.
  llvm::Instruction* origin;
  // The neighbour that the shape spread from; null beside `origin`.
  llvm::Value* from;
  // This is for people to read: "B of llvm.x86.tdpbssd.internal (K/4 rows)".
  std::string reason;
};

using TileShapeMap = llvm::MapVector<llvm::Value*, InferredTileShape>;

// The shape of each tile that a tile instruction makes or uses, spread both
// ways through casts, phis and selects to the vectors around it. Where shapes
// meet, the nearest wins, and a producer's before a user's.
TileShapeMap InferTileShapes(llvm::Function& fn);

// The shape of the register that holds each x86_amx value. Empty unless every
// tile comes from a tile instruction, or from a phi of tiles that have one
// shape, known above the phi; and only these use it. That is the form which
// LowerTileCasts gives.
std::optional<llvm::DenseMap<llvm::Value*, TileShape>> TileRegisterShapes(
    llvm::Function& fn);

// InvalidArgument if a constant shape is one on which the hardware faults.
absl::Status CheckTileShapes(llvm::Function& fn);

}  // namespace matlower

#endif  // MATLOWER_CC_AMX_TILE_SHAPES_H_
