// The vocabulary of AMX in LLVM IR: tile shapes, the casts between vectors and
// x86_amx, and a view of the intrinsics that work on tiles.

#ifndef MATLOWER_CC_AMX_TILE_OPS_H_
#define MATLOWER_CC_AMX_TILE_OPS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "cc/target/tiles.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"

namespace matlower {

// One dimension of a tile: an i16 value, or a quarter of it. Equal extents
// are provably equal at run time.
class TileExtent {
 public:
  TileExtent() = default;
  static TileExtent Of(llvm::Value* value);
  static TileExtent QuarterOf(llvm::Value* value);

  std::optional<int64_t> constant() const;
  bool IsKnownAt(const llvm::Instruction* point,
                 const llvm::DominatorTree& dominators) const;
  // Whether it is computed on the way to every entry into `block`.
  bool IsKnownAbove(const llvm::BasicBlock* block,
                    const llvm::DominatorTree& dominators) const;
  // The i16, at a position where it is known.
  llvm::Value* Emit(llvm::IRBuilderBase& builder) const;
  // "16", "%m" or "%k/4".
  std::string ToString() const;

  bool operator==(const TileExtent&) const = default;

 private:
  TileExtent(llvm::Value* value, bool quarter)
      : value_(value), quarter_(quarter) {}

  llvm::Value* value_ = nullptr;
  bool quarter_ = false;
};

struct TileShape {
  TileExtent rows;
  TileExtent bytes;  // In a row.

  bool IsConstant() const { return rows.constant() && bytes.constant(); }
  bool IsFull() const {
    return rows.constant() == kTileRows && bytes.constant() == kTileRowBytes;
  }
  bool IsKnownAt(const llvm::Instruction* point,
                 const llvm::DominatorTree& dominators) const {
    return rows.IsKnownAt(point, dominators) &&
           bytes.IsKnownAt(point, dominators);
  }
  bool IsKnownAbove(const llvm::BasicBlock* block,
                    const llvm::DominatorTree& dominators) const {
    return rows.IsKnownAbove(block, dominators) &&
           bytes.IsKnownAbove(block, dominators);
  }
  std::string ToString() const {
    return rows.ToString() + "x" + bytes.ToString();
  }
  bool operator==(const TileShape&) const = default;
};

// Where a tile's rows lie in a vector.
enum class TileLayout : uint8_t {
  kPacked,  // The cast intrinsics: the tile's width apart.
  kPadded,  // bitcast, and x86_amx in memory: 64 bytes apart.
};

// A cast intrinsic or a bitcast, from a vector to a tile or back.
struct TileCast {
  llvm::Instruction* inst;
  TileLayout layout;

  llvm::Value* input() const { return inst->getOperand(0); }
};

inline bool IsTile(const llvm::Value* value) {
  return value->getType()->isX86_AMXTy();
}
std::optional<TileCast> AsCastToTile(llvm::Value* value);
std::optional<TileCast> AsCastFromTile(llvm::Value* value);

enum class TileOpKind : uint8_t { kZero, kLoad, kStore, kProduct, kReadRow };

// A tile instruction has two intrinsics: one takes shapes and x86_amx values,
// the other takes register numbers in their place.
struct TileInstruction {
  llvm::Intrinsic::ID on_values;
  llvm::Intrinsic::ID on_registers;
  TileOpKind kind;
};

// The instruction of which `id` is either intrinsic, or null.
const TileInstruction* FindTileInstruction(llvm::Intrinsic::ID id);

// Whether `inst` names a tile register, or sets or reads their configuration.
bool UsesTileRegisters(const llvm::Instruction& inst);

// Whether `inst` makes or uses an x86_amx value.
bool HandlesTile(const llvm::Instruction& inst);

// A call to an intrinsic on x86_amx values, other than a cast.
class TileOp {
 public:
  static std::optional<TileOp> Match(llvm::Value* value);

  llvm::IntrinsicInst* call() const { return call_; }
  const TileInstruction& instruction() const { return *instruction_; }
  TileOpKind kind() const { return instruction_->kind; }

  // Returns the shape of the tile that it makes, stores or reads.
  TileShape shape() const;
  // Its i16 operands: rows and width, and for a product K.
  llvm::ArrayRef<llvm::Use> extents() const {
    return {call_->arg_begin(), kind() == TileOpKind::kProduct ? 3U : 2U};
  }
  // A product's are the accumulator, A and B.
  llvm::MutableArrayRef<llvm::Use> tiles() const;
  TileShape ShapeOf(const llvm::Use& tile) const;
  // Whether `tile` is a product's B, whose row count the call only implies.
  bool IsRightOperand(const llvm::Use& tile) const;
  // What is neither a shape nor a tile: a pointer and stride, or a row index.
  llvm::SmallVector<llvm::Value*, 2> scalars() const;

 private:
  TileOp(llvm::IntrinsicInst* call, const TileInstruction* instruction)
      : call_(call), instruction_(instruction) {}

  llvm::IntrinsicInst* call_;
  const TileInstruction* instruction_;
};

llvm::SmallVector<TileOp> TileOpsOf(llvm::Function& fn);

// A 64-byte aligned stack buffer in the entry block.
llvm::AllocaInst* CreateTileSlot(llvm::Function& fn, const llvm::Twine& name,
                                 uint64_t bytes = kTileBytes);

// Gives each edge into `block` a block of its own where its source has other
// successors, so that code can be put on it. Unwind edges and those of
// computed jumps can't be split, and stay.
void SplitEdgesInto(llvm::BasicBlock* block);
bool CanSplitEdge(const llvm::BasicBlock* from, const llvm::BasicBlock* to);

}  // namespace matlower

#endif  // MATLOWER_CC_AMX_TILE_OPS_H_
