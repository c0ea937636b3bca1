// Decides which phis of vectors become phis of tiles.

#ifndef MATLOWER_CC_AMX_TILE_PHIS_H_
#define MATLOWER_CC_AMX_TILE_PHIS_H_

#include <optional>

#include "cc/amx/tile_ops.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/Analysis/PostDominators.h"
#include "llvm/IR/Instructions.h"

namespace matlower {

// Which bytes of a vector are a tile.
struct TileView {
  TileShape shape;
  TileLayout layout;
  // The rows are a product's K/4, so a tile with any other count would fault.
  bool has_implied_rows = false;

  // Whether a tile seen as `made` is provably the one that this view wants.
  bool Accepts(const TileView& made) const;
};

// `value`, less any bitcasts between vectors.
llvm::Value* StripVectorBitcasts(llvm::Value* value);

// The view of the tile instruction's result that `vector` is a cast of.
std::optional<TileView> ViewOfResult(llvm::Value* vector);

// The view that `op` takes of the vector whose cast is its operand `tile`.
std::optional<TileView> ViewOfOperand(const TileOp& op, const llvm::Use& tile);

// Tells where a new tile instruction may go. On a path that ran none, the CPU
// may lack AMX, and a run-time shape may be invalid.
class TilePaths {
 public:
  explicit TilePaths(llvm::Function& fn);

  const llvm::DominatorTree& dominators() const { return dominators_; }

  // Whether a tile instruction runs before or after each run of `block`.
  bool RunsTiles(const llvm::BasicBlock* block) const;
  // Whether a tile of `shape` is in use before or after each run of `block`.
  bool RunsShape(const llvm::BasicBlock* block, const TileShape& shape) const;

 private:
  llvm::DominatorTree dominators_;
  llvm::PostDominatorTree post_dominators_;
  llvm::DenseMap<const llvm::BasicBlock*, llvm::SmallVector<TileShape, 2>>
      shapes_;
  // Returns, in either tree, the first node from there up whose block has
  // tiles, or null.
  llvm::DenseMap<const llvm::DomTreeNode*, const llvm::DomTreeNode*> nearest_;
};

struct TilePhi {
  TileView view;
  // The tile holds every defined byte of the vector, so can stand for it.
  bool is_whole;
};

// Turns the selects that may carry a tile into phis, and makes room for code
// on the edges into such phis. Requires the form of CarryTilesAsVectors.
void PrepareTilePhis(llvm::Function& fn);

// The phis that lead to a tile instruction, or merge nothing but tiles, and
// have one shape that is known above them.
llvm::MapVector<llvm::PHINode*, TilePhi> ChooseTilePhis(llvm::Function& fn,
                                                        const TilePaths& paths);

}  // namespace matlower

#endif  // MATLOWER_CC_AMX_TILE_PHIS_H_
