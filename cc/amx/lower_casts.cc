#include "cc/amx/lower_casts.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "cc/amx/tile_ops.h"
#include "cc/amx/tile_phis.h"
#include "cc/amx/tile_shapes.h"
#include "cc/amx/vector_form.h"
#include "cc/ir/remarks.h"
#include "cc/memory/clobbers.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

namespace matlower {
namespace {

constexpr Remarks kRemarks("matlower-amx-types");

// How far to look between a load and its use, which keeps time linear.
constexpr int kScanLimit = 512;
// Only this many earlier tile loads of a vector are tried, for the same reason.
constexpr size_t kReusedLoads = 16;

int64_t BytesOf(const llvm::Value* vector) {
  return static_cast<int64_t>(vector->getType()->getPrimitiveSizeInBits() / 8);
}

// Whether the tile's rows surely lie within the vector's bytes.
bool Fits(const TileView& view, const llvm::Value* vector) {
  const int64_t rows = view.shape.rows.constant().value_or(kTileRows);
  const int64_t bytes = view.shape.bytes.constant().value_or(kTileRowBytes);
  const int64_t pitch =
      view.layout == TileLayout::kPacked ? bytes : kTileRowBytes;
  return (rows - 1) * pitch + bytes <= BytesOf(vector);
}

// LLVM declares that every tile instruction may write anything.
bool MayWrite(const llvm::Instruction& inst,
              const llvm::MemoryLocation& place) {
  const auto op = TileOp::Match(const_cast<llvm::Instruction*>(&inst));
  if (!op) return MayClobber(inst, place, /*aliases=*/nullptr);
  return op->kind() == TileOpKind::kStore &&
         MayOverlap(
             llvm::MemoryLocation::getBeforeOrAfter(op->scalars().front()),
             place, /*aliases=*/nullptr);
}

class CastLowering {
 public:
  explicit CastLowering(llvm::Function& fn)
      : fn_(fn),
        builder_(fn.getContext()),
        paths_(fn),
        loops_(paths_.dominators()),
        phis_(ChooseTilePhis(fn, paths_)) {}

  void Run() {
    const llvm::SmallVector<TileOp> ops = TileOpsOf(fn_);
    for (llvm::Instruction& inst : llvm::instructions(fn_)) {
      if (const auto view = ViewOfResult(&inst)) {
        held_.insert({&inst, {inst.getOperand(0), *view, true}});
      }
    }
    for (const auto& [phi, choice] : phis_) {
      builder_.SetInsertPoint(phi);
      llvm::Value* tile =
          builder_.CreatePHI(llvm::Type::getX86_AMXTy(fn_.getContext()),
                             phi->getNumOperands(), phi->getName() + ".tile");
      held_.insert({phi, {tile, choice.view, choice.is_whole}});
      spent_.insert(phi);
      kRemarks.Applied(*phi, "TilePhi", "a phi stays in a tile register");
    }
    for (const auto& [phi, choice] : phis_) FillPhi(phi, choice.view);
    for (const TileOp& op : ops) LowerOperands(op);
    // Only now is it known which vectors are still wanted as vectors.
    for (const auto& entry : held_) spent_.insert(entry.first);
    const Instructions wanted = StillWanted();
    for (const auto& [vector, held] : held_) {
      if (held.is_whole && wanted.contains(vector)) {
        LowerVectorUses(vector, held, wanted);
      }
    }
    EraseSpent();
  }

 private:
  using Instructions = llvm::SmallSetVector<llvm::Instruction*, 32>;

  // A tile that holds the bytes of some vector.
  struct Held {
    llvm::Value* tile;
    TileView view;
    bool is_whole = false;
  };

  // A tile load that was made for some use of a vector.
  struct Loaded {
    llvm::Instruction* tile;
    TileView view;
    bool ends_block;  // It is there for a phi.
  };

  // A block's other loads are made from the top down. Asking LLVM for their
  // order would renumber the block after each insertion.
  bool IsAvailable(const Loaded& loaded, const llvm::Instruction* point) const {
    if (loaded.tile->getParent() == point->getParent()) {
      return !loaded.ends_block || point->isTerminator();
    }
    return paths_.dominators().dominates(loaded.tile, point);
  }

  llvm::SmallVector<llvm::Value*, 5> Access(const TileView& view,
                                            llvm::Value* pointer) {
    llvm::Value* bytes = view.shape.bytes.Emit(builder_);
    return {view.shape.rows.Emit(builder_), bytes, pointer,
            view.layout == TileLayout::kPacked
                ? builder_.CreateZExt(bytes, builder_.getInt64Ty())
                : builder_.getInt64(kTileRowBytes)};
  }

  llvm::Instruction* LoadTile(const TileView& view, llvm::Value* pointer) {
    return builder_.CreateIntrinsic(llvm::Intrinsic::x86_tileloadd64_internal,
                                    Access(view, pointer));
  }

  void StoreTile(const Held& held, llvm::Value* pointer) {
    llvm::SmallVector<llvm::Value*, 5> arguments = Access(held.view, pointer);
    arguments.push_back(held.tile);
    builder_.CreateIntrinsic(llvm::Intrinsic::x86_tilestored64_internal,
                             arguments);
  }

  // Each value passes straight through, so one buffer of a size serves all.
  llvm::AllocaInst* Scratch(const llvm::Value* vector) {
    const int64_t bytes = std::max<int64_t>(BytesOf(vector), kTileBytes);
    llvm::AllocaInst*& slot = scratch_[bytes];
    if (slot == nullptr) slot = CreateTileSlot(fn_, "tile.scratch", bytes);
    return slot;
  }

  // Where a tile load reads what `load` read, for use at `point`; or null.
  llvm::Instruction* PlaceOfTileLoad(llvm::LoadInst* load, const TileView& view,
                                     llvm::Instruction* point) {
    if (!load->isSimple() || load->getPointerAddressSpace() != 0 ||
        !Fits(view, load)) {
      return nullptr;
    }
    const llvm::MemoryLocation place = llvm::MemoryLocation::get(load);
    const bool is_unchanged = NoneBetween(
        *load, *point, BackwardWalk(kScanLimit),
        [&](const llvm::Instruction& inst) { return MayWrite(inst, place); });
    if (is_unchanged && loops_.getLoopFor(load->getParent()) ==
                            loops_.getLoopFor(point->getParent())) {
      return point;
    }
    // A call in between may be the one that asks for permission to use tiles.
    const bool can_go_early =
        view.shape.IsKnownAt(load, paths_.dominators()) &&
        paths_.RunsShape(load->getParent(), view.shape) &&
        NoneBetween(*load, *point, BackwardWalk(kScanLimit),
                    [](const llvm::Instruction& inst) {
                      return llvm::isa<llvm::CallBase>(inst) &&
                             !llvm::isa<llvm::IntrinsicInst>(inst);
                    });
    if (can_go_early) return load;
    return is_unchanged ? point : nullptr;
  }

  // The tile that `view` sees in `vector`, for use at `point`.
  llvm::Value* TileAt(llvm::Value* vector, const TileView& view,
                      llvm::Instruction* point) {
    Spend(vector);
    vector = StripVectorBitcasts(vector);
    const auto* held = held_.find(llvm::dyn_cast<llvm::Instruction>(vector));
    if (held != held_.end() && view.Accepts(held->second.view)) {
      return held->second.tile;
    }
    builder_.SetInsertPoint(point);
    if (auto* constant = llvm::dyn_cast<llvm::Constant>(vector);
        constant != nullptr &&
        (constant->isNullValue() || llvm::isa<llvm::UndefValue>(constant))) {
      return builder_.CreateIntrinsic(
          llvm::Intrinsic::x86_tilezero_internal,
          {view.shape.rows.Emit(builder_), view.shape.bytes.Emit(builder_)});
    }
    for (const Loaded& loaded : llvm::reverse(
             llvm::ArrayRef(loaded_[vector]).take_back(kReusedLoads))) {
      if (loaded.view.shape == view.shape && view.Accepts(loaded.view) &&
          loaded.tile != avoid_[0] && loaded.tile != avoid_[1] &&
          IsAvailable(loaded, point)) {
        return loaded.tile;
      }
    }
    llvm::Instruction* tile = nullptr;
    auto* load = llvm::dyn_cast<llvm::LoadInst>(vector);
    if (llvm::Instruction* place =
            load == nullptr ? nullptr : PlaceOfTileLoad(load, view, point)) {
      builder_.SetInsertPoint(place);
      builder_.SetCurrentDebugLocation(load->getDebugLoc());
      tile = LoadTile(view, load->getPointerOperand());
      spent_.insert(load);
      kRemarks.Applied(*load, "TileLoad", "a load became a tile load");
    } else {
      llvm::AllocaInst* scratch = Scratch(vector);
      builder_.CreateAlignedStore(vector, scratch, scratch->getAlign());
      tile = LoadTile(view, scratch);
      kRemarks.Applied(*tile, "TileThroughStack",
                       "a vector reaches its tile through the stack");
    }
    if (vector->hasName()) tile->setName(vector->getName() + ".tile");
    loaded_[vector].push_back(
        {tile, view, builder_.GetInsertPoint()->isTerminator()});
    return tile;
  }

  void FillPhi(llvm::PHINode* phi, const TileView& view) {
    auto* tile = llvm::cast<llvm::PHINode>(held_.find(phi)->second.tile);
    for (const llvm::Use& input : phi->incoming_values()) {
      llvm::BasicBlock* edge = phi->getIncomingBlock(input);
      tile->addIncoming(tile->getBasicBlockIndex(edge) >= 0
                            ? tile->getIncomingValueForBlock(edge)
                            : TileAt(input.get(), view, edge->getTerminator()),
                        edge);
    }
  }

  void LowerOperands(const TileOp& op) {
    for (llvm::Use& tile : op.tiles()) {
      if (const auto view = ViewOfOperand(op, tile)) {
        auto* cast = llvm::cast<llvm::Instruction>(tile.get());
        tile.set(TileAt(cast->getOperand(0), *view, op.call()));
        cast->eraseFromParent();
      }
      avoid_ = {tile.get(), avoid_[0]};
    }
    avoid_ = {};
  }

  // Marks the bitcasts in front of `vector` to be erased if nothing wants them.
  void Spend(llvm::Value* vector) {
    while (StripVectorBitcasts(vector) != vector) {
      auto* cast = llvm::cast<llvm::Instruction>(vector);
      spent_.insert(cast);
      vector = cast->getOperand(0);
    }
  }

  bool StandsAsTile(llvm::Instruction* vector) const {
    const auto* held = held_.find(vector);
    return held != held_.end() && held->second.is_whole;
  }

  // The spent instructions whose vector something else still needs.
  Instructions StillWanted() const {
    Instructions wanted;
    for (llvm::Instruction* inst : spent_) {
      if (llvm::any_of(inst->users(), [&](llvm::User* user) {
            return !spent_.contains(llvm::cast<llvm::Instruction>(user));
          })) {
        wanted.insert(inst);
      }
    }
    for (size_t next = 0; next < wanted.size(); ++next) {
      if (StandsAsTile(wanted[next])) continue;
      for (llvm::Value* operand : wanted[next]->operand_values()) {
        auto* inst = llvm::dyn_cast<llvm::Instruction>(operand);
        if (spent_.contains(inst)) wanted.insert(inst);
      }
    }
    return wanted;
  }

  // Where `use` should get the bytes of `vector` out of its tile: at once,
  // unless that would be in a loop which the use is outside of.
  llvm::Instruction* PlaceOfReadBack(llvm::Instruction* vector,
                                     const llvm::Use& use) const {
    auto* point = llvm::cast<llvm::Instruction>(use.getUser());
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(point)) {
      point = phi->getIncomingBlock(use)->getTerminator();
    }
    const llvm::Loop* loop = loops_.getLoopFor(vector->getParent());
    const llvm::Loop* use_loop = loops_.getLoopFor(point->getParent());
    if (loop != nullptr && !loop->contains(point) &&
        (use_loop == nullptr || use_loop->contains(loop))) {
      return &*point->getParent()->getFirstInsertionPt();
    }
    return llvm::isa<llvm::PHINode>(vector)
               ? &*vector->getParent()->getFirstInsertionPt()
               : vector;
  }

  void LowerVectorUses(llvm::Instruction* vector, const Held& held,
                       const Instructions& wanted) {
    llvm::SmallDenseMap<llvm::BasicBlock*, llvm::Value*> read_back;
    for (llvm::Use& use : llvm::make_early_inc_range(vector->uses())) {
      auto* user = llvm::cast<llvm::Instruction>(use.getUser());
      if (spent_.contains(user) &&
          (StandsAsTile(user) || !wanted.contains(user))) {
        continue;
      }
      auto* store = llvm::dyn_cast<llvm::StoreInst>(user);
      if (store != nullptr && store->isSimple() &&
          store->getPointerAddressSpace() == 0 && Fits(held.view, vector)) {
        builder_.SetInsertPoint(store);
        StoreTile(held, store->getPointerOperand());
        kRemarks.Applied(*store, "TileStore", "a store became a tile store");
        store->eraseFromParent();
        continue;
      }
      llvm::Instruction* place = PlaceOfReadBack(vector, use);
      llvm::Value*& bytes = read_back[place->getParent()];
      if (bytes == nullptr) {
        llvm::AllocaInst* scratch = Scratch(vector);
        builder_.SetInsertPoint(place);
        StoreTile(held, scratch);
        bytes = builder_.CreateAlignedLoad(
            vector->getType(), scratch, scratch->getAlign(), vector->getName());
        kRemarks.Applied(*vector, "TileThroughStack",
                         "a tile reaches its vector through the stack");
      }
      use.set(bytes);
    }
  }

  void EraseSpent() {
    const Instructions wanted = StillWanted();
    spent_.remove_if(
        [&](llvm::Instruction* inst) { return wanted.contains(inst); });
    for (llvm::Instruction* inst : spent_) inst->dropAllReferences();
    for (llvm::Instruction* inst : spent_) inst->eraseFromParent();
  }

  llvm::Function& fn_;
  llvm::IRBuilder<> builder_;
  const TilePaths paths_;
  const llvm::LoopInfo loops_;
  const llvm::MapVector<llvm::PHINode*, TilePhi> phis_;
  llvm::MapVector<llvm::Instruction*, Held> held_;
  llvm::DenseMap<llvm::Value*, llvm::SmallVector<Loaded, 1>> loaded_;
  // The product's earlier operands: its three registers must differ, and a
  // second load is cheaper than a copy.
  std::array<llvm::Value*, 2> avoid_ = {};
  llvm::SmallDenseMap<int64_t, llvm::AllocaInst*> scratch_;
  // Vectors whose work a tile has taken over.
  Instructions spent_;
};

}  // namespace

absl::StatusOr<bool> LowerTileCasts(llvm::Function& fn) {
  const bool pruned = llvm::EliminateUnreachableBlocks(fn);
  absl::Status status = CheckTileShapes(fn);
  if (!status.ok()) return status;
  if (TileRegisterShapes(fn)) return pruned;
  status = CarryTilesAsVectors(fn);
  if (!status.ok()) return status;
  PrepareTilePhis(fn);
  CastLowering(fn).Run();
  if (!TileRegisterShapes(fn)) {
    return absl::InternalError("a tile is left without a shape");
  }
  return true;
}

}  // namespace matlower
