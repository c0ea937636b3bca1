#include "cc/amx/vector_form.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/strings/str_cat.h"
#include "cc/amx/tile_ops.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/IR/ValueHandle.h"

namespace matlower {
namespace {

absl::Status CheckUnderstood(llvm::Instruction& inst) {
  std::optional<TileCast> cast = AsCastToTile(&inst);
  llvm::Type* vector = cast ? cast->input()->getType() : inst.getType();
  if (!cast) cast = AsCastFromTile(&inst);
  if (cast) {
    const llvm::TypeSize bits = vector->getPrimitiveSizeInBits();
    if (!bits.isScalable() && bits.isNonZero() && bits.isKnownMultipleOf(8)) {
      return absl::OkStatus();
    }
    return absl::UnimplementedError(
        "a tile can be cast only to and from a fixed-size vector of numbers "
        "that fills whole bytes");
  }
  if (TileOp::Match(&inst) ||
      llvm::isa<llvm::PHINode, llvm::SelectInst, llvm::FreezeInst,
                llvm::BitCastInst, llvm::LoadInst, llvm::StoreInst>(inst)) {
    return absl::OkStatus();
  }
  return absl::UnimplementedError(
      absl::StrCat("an x86_amx value is made or used by a '",
                   inst.getOpcodeName(), "' that is not a tile instruction"));
}

unsigned BytesOf(const llvm::Type* vector) {
  return vector->getPrimitiveSizeInBits().getFixedValue() / 8;
}

// The leading bytes of `vector` as a `type`; any further bytes are zero.
llvm::Value* Resize(llvm::IRBuilderBase& builder, llvm::Value* vector,
                    llvm::Type* type) {
  const unsigned from = BytesOf(vector->getType());
  const unsigned to = BytesOf(type);
  if (from != to) {
    auto* bytes = llvm::FixedVectorType::get(builder.getInt8Ty(), from);
    llvm::SmallVector<int> mask;
    for (unsigned i = 0; i < to; ++i) {
      mask.push_back(static_cast<int>(std::min(i, from)));
    }
    vector =
        builder.CreateShuffleVector(builder.CreateBitCast(vector, bytes),
                                    llvm::Constant::getNullValue(bytes), mask);
  }
  return builder.CreateBitCast(vector, type);
}

// A tile as the bytes of a vector. `packed` is an i1, which is a constant
// except behind a phi or select that mixes the two layouts.
struct Carried {
  llvm::Value* vector;
  llvm::Value* packed;
};

class VectorForm {
 public:
  explicit VectorForm(llvm::Function& fn)
      : fn_(fn),
        builder_(fn.getContext()),
        whole_(llvm::FixedVectorType::get(builder_.getInt32Ty(),
                                          kTileBytes / 4)) {}

  void Run() {
    llvm::SmallVector<llvm::Instruction*> old;
    for (llvm::BasicBlock* block :
         llvm::ReversePostOrderTraversal<llvm::Function*>(&fn_)) {
      for (llvm::Instruction& inst : *block) {
        if (HandlesTile(inst)) old.push_back(&inst);
      }
    }
    for (llvm::Instruction* inst : old) {
      if (IsMerge(inst) && !webs_.contains(inst)) FindWeb(inst);
    }
    for (llvm::Instruction* inst : old) Rewrite(inst);
    for (llvm::Instruction* inst : old) {
      if (auto* phi = llvm::dyn_cast<llvm::PHINode>(inst)) FillPhi(phi);
    }
    for (const auto& [use, cast] : new_operands_) use->set(cast);
    llvm::erase_if(old, [&](llvm::Instruction* inst) {
      return TileOp::Match(inst) || kept_.contains(inst);
    });
    for (llvm::Instruction* inst : old) {
      if (auto found = replacements_.find(inst); found != replacements_.end()) {
        inst->replaceAllUsesWith(found->second);
      }
    }
    for (llvm::Instruction* inst : old) inst->dropAllReferences();
    for (llvm::Instruction* inst : old) inst->eraseFromParent();
  }

 private:
  // How the phis and selects that feed one another carry their tile.
  struct Web {
    llvm::Type* type;
    TileLayout layout;  // For tiles that come from tile instructions.
    bool is_mixed;      // Whether vectors enter it in both layouts.
  };

  static bool IsMerge(llvm::Value* value) {
    return IsTile(value) && llvm::isa<llvm::Instruction>(value) &&
           !TileOp::Match(value) && !AsCastToTile(value) &&
           !llvm::isa<llvm::LoadInst>(value);
  }

  void FindWeb(llvm::Instruction* start) {
    llvm::SmallSetVector<llvm::Instruction*, 8> members;
    llvm::SmallSetVector<llvm::Type*, 2> types;
    llvm::SmallVector<TileLayout> entering;
    llvm::SmallVector<TileLayout> leaving;
    members.insert(start);
    for (size_t next = 0; next < members.size(); ++next) {
      llvm::Instruction* member = members[next];
      for (llvm::Value* input : member->operand_values()) {
        if (IsMerge(input)) {
          members.insert(llvm::cast<llvm::Instruction>(input));
        } else if (const auto cast = AsCastToTile(input)) {
          entering.push_back(cast->layout);
          types.insert(cast->input()->getType());
        } else if (IsTile(input) &&
                   llvm::isa<llvm::LoadInst, llvm::ConstantExpr>(input)) {
          entering.push_back(TileLayout::kPadded);
        }
      }
      for (llvm::User* user : member->users()) {
        if (IsMerge(user)) {
          members.insert(llvm::cast<llvm::Instruction>(user));
        } else if (const auto cast = AsCastFromTile(user)) {
          leaving.push_back(cast->layout);
          types.insert(user->getType());
        } else if (llvm::isa<llvm::StoreInst>(user)) {
          leaving.push_back(TileLayout::kPadded);
        }
      }
    }
    Web web{whole_, TileLayout::kPadded, !llvm::all_equal(entering)};
    if (!leaving.empty()) web.layout = leaving.front();
    if (!entering.empty()) web.layout = entering.front();
    if (types.size() == 1 && BytesOf(types.front()) == kTileBytes) {
      web.type = types.front();
    }
    for (llvm::Instruction* member : members) webs_[member] = web;
  }

  llvm::Value* IsPacked(TileLayout layout) {
    return builder_.getInt1(layout == TileLayout::kPacked);
  }

  llvm::Value* CastFromTile(llvm::Value* tile, llvm::Type* type,
                            TileLayout layout) {
    if (layout == TileLayout::kPadded) {
      return builder_.CreateBitCast(tile, type);
    }
    return builder_.CreateIntrinsic(llvm::Intrinsic::x86_cast_tile_to_vector,
                                    {type}, {tile});
  }

  // `tile` is anything but a tile instruction.
  Carried CarriedOf(llvm::Value* tile) {
    if (auto* cast = llvm::dyn_cast<llvm::ConstantExpr>(tile)) {
      return {cast->getOperand(0), builder_.getFalse()};
    }
    if (llvm::isa<llvm::Constant>(tile)) {
      return {llvm::UndefValue::get(whole_), builder_.getFalse()};
    }
    return carried_.at(tile);
  }

  // `tile` as it enters a phi or select of `web`.
  Carried Enter(llvm::Value* tile, const Web& web) {
    if (llvm::isa<llvm::ConstantData>(tile)) {
      return {llvm::UndefValue::get(web.type), IsPacked(web.layout)};
    }
    if (TileOp::Match(tile)) {
      return {CastFromTile(tile, web.type, web.layout), IsPacked(web.layout)};
    }
    const Carried carried = CarriedOf(tile);
    return {Resize(builder_, carried.vector, web.type), carried.packed};
  }

  // Moves rows `bytes` apart to 64 bytes apart, or back.
  llvm::Value* Repitch(llvm::Value* vector, llvm::Value* bytes, TileLayout to) {
    auto* constant = llvm::dyn_cast<llvm::Constant>(vector);
    if (bytes == builder_.getInt16(kTileRowBytes) ||
        (constant != nullptr && constant->isNullValue())) {
      return vector;
    }
    llvm::Value* source = CreateTileSlot(fn_, "pitch.from");
    llvm::Value* target = CreateTileSlot(fn_, "pitch.to");
    const llvm::Align align(kTileRowBytes);
    builder_.CreateAlignedStore(Resize(builder_, vector, whole_), source,
                                align);
    llvm::Value* width = builder_.CreateBinaryIntrinsic(
        llvm::Intrinsic::umin,
        builder_.CreateZExt(bytes, builder_.getInt64Ty()),
        builder_.getInt64(kTileRowBytes));
    for (uint64_t row = 0; row < kTileRows; ++row) {
      llvm::Value* packed = builder_.CreateMul(width, builder_.getInt64(row));
      llvm::Value* padded = builder_.getInt64(row * kTileRowBytes);
      const bool packs = to == TileLayout::kPacked;
      builder_.CreateMemCpy(
          builder_.CreatePtrAdd(target, packs ? packed : padded), std::nullopt,
          builder_.CreatePtrAdd(source, packs ? padded : packed), std::nullopt,
          width);
    }
    return builder_.CreateAlignedLoad(whole_, target, align);
  }

  // The bytes of `carried` in `layout`, for a tile `bytes` wide.
  llvm::Value* InLayout(const Carried& carried, TileLayout layout,
                        llvm::Value* bytes) {
    if (carried.packed == IsPacked(layout)) return carried.vector;
    llvm::Value* moved = Repitch(carried.vector, bytes, layout);
    if (llvm::isa<llvm::Constant>(carried.packed)) return moved;
    return builder_.CreateSelect(
        builder_.CreateICmpEQ(carried.packed, IsPacked(layout)), carried.vector,
        Resize(builder_, moved, carried.vector->getType()));
  }

  // The width of `tile` according to some tile instruction, where it is known
  // at `point`. With no such instruction, nothing says that it isn't 64.
  llvm::Value* WidthAt(llvm::Value* tile, llvm::Instruction* point) {
    if (!dominators_) dominators_.emplace(fn_);
    llvm::SmallSetVector<llvm::Value*, 8> seen;
    if (!llvm::isa<llvm::Constant>(tile)) seen.insert(tile);
    for (size_t next = 0; next < seen.size(); ++next) {
      llvm::Value* value = seen[next];
      llvm::SmallVector<TileExtent> widths;
      if (const auto op = TileOp::Match(value)) {
        widths.push_back(op->shape().bytes);
      }
      for (llvm::Use& use : value->uses()) {
        if (const auto op = TileOp::Match(use.getUser())) {
          widths.push_back(op->ShapeOf(use).bytes);
        } else if (IsMerge(use.getUser())) {
          seen.insert(use.getUser());
        }
      }
      for (const TileExtent& width : widths) {
        if (width.IsKnownAt(point, *dominators_)) return width.Emit(builder_);
      }
      if (!IsMerge(value)) continue;
      for (llvm::Value* input : llvm::cast<llvm::User>(value)->operands()) {
        if (IsTile(input) && !llvm::isa<llvm::Constant>(input)) {
          seen.insert(input);
        }
      }
    }
    return builder_.getInt16(kTileRowBytes);
  }

  // `tile`, which is no tile instruction, as a vector for `user`.
  llvm::Value* Leave(llvm::Value* tile, llvm::Type* type, TileLayout layout,
                     llvm::Instruction* user) {
    const Carried carried = CarriedOf(tile);
    llvm::Value* vector = carried.packed == IsPacked(layout)
                              ? carried.vector
                              : InLayout(carried, layout, WidthAt(tile, user));
    return Resize(builder_, vector, type);
  }

  void RewriteOperands(const TileOp& op) {
    for (llvm::Use& tile : op.tiles()) {
      if (TileOp::Match(tile.get())) continue;
      const Carried carried = CarriedOf(tile.get());
      const bool is_packed = carried.packed == builder_.getTrue();
      llvm::Value* vector =
          is_packed ? carried.vector
                    : InLayout(carried, TileLayout::kPadded,
                               op.ShapeOf(tile).bytes.Emit(builder_));
      llvm::Value* cast = nullptr;
      if (is_packed) {
        cast =
            builder_.CreateIntrinsic(llvm::Intrinsic::x86_cast_vector_to_tile,
                                     {vector->getType()}, {vector});
      } else {
        // This bypasses the builder's constant folder, since x86_amx has no
        // constants.
        cast = builder_.Insert(new llvm::BitCastInst(vector, tile->getType()));
      }
      new_operands_.push_back({&tile, cast});
    }
  }

  void Rewrite(llvm::Instruction* inst) {
    builder_.SetInsertPoint(inst);
    if (const auto op = TileOp::Match(inst)) {
      RewriteOperands(*op);
    } else if (const auto to = AsCastToTile(inst)) {
      carried_[inst] = {to->input(), IsPacked(to->layout)};
    } else if (const auto from = AsCastFromTile(inst)) {
      if (TileOp::Match(from->input())) {
        kept_.insert(inst);
      } else {
        replacements_[inst] =
            Leave(from->input(), inst->getType(), from->layout, inst);
      }
    } else if (auto* load = llvm::dyn_cast<llvm::LoadInst>(inst)) {
      llvm::Value* vector =
          builder_.CreateAlignedLoad(whole_, load->getPointerOperand(),
                                     load->getAlign(), load->isVolatile());
      vector->takeName(load);
      carried_[inst] = {vector, builder_.getFalse()};
    } else if (auto* store = llvm::dyn_cast<llvm::StoreInst>(inst)) {
      llvm::Value* tile = store->getValueOperand();
      builder_.CreateAlignedStore(
          TileOp::Match(tile) ? CastFromTile(tile, whole_, TileLayout::kPadded)
                              : Leave(tile, whole_, TileLayout::kPadded, inst),
          store->getPointerOperand(), store->getAlign(), store->isVolatile());
    } else {
      const Carried merged = Merge(inst, webs_.lookup(inst));
      carried_[inst] = merged;
    }
  }

  Carried Merge(llvm::Instruction* inst, const Web& web) {
    if (llvm::isa<llvm::PHINode>(inst)) {
      llvm::Value* vector = builder_.CreatePHI(web.type, 2);
      vector->takeName(inst);
      return {vector, web.is_mixed ? builder_.CreatePHI(builder_.getInt1Ty(), 2)
                                   : IsPacked(web.layout)};
    }
    auto* select = llvm::dyn_cast<llvm::SelectInst>(inst);
    // A freeze, or a bitcast from x86_amx to itself.
    if (select == nullptr) return Enter(inst->getOperand(0), web);
    const Carried yes = Enter(select->getTrueValue(), web);
    const Carried no = Enter(select->getFalseValue(), web);
    llvm::Value* condition = select->getCondition();
    return {builder_.CreateSelect(condition, yes.vector, no.vector,
                                  select->getName()),
            yes.packed == no.packed
                ? yes.packed
                : builder_.CreateSelect(condition, yes.packed, no.packed)};
  }

  void FillPhi(llvm::PHINode* phi) {
    const Web web = webs_.lookup(phi);
    const Carried merged = carried_.lookup(phi);
    // Parallel edges must bring the very same value.
    llvm::SmallDenseMap<llvm::BasicBlock*, Carried> inputs;
    for (llvm::BasicBlock* block : phi->blocks()) {
      const auto [input, is_new] = inputs.try_emplace(block);
      if (is_new) {
        builder_.SetInsertPoint(block->getTerminator());
        input->second = Enter(phi->getIncomingValueForBlock(block), web);
      }
      llvm::cast<llvm::PHINode>(merged.vector)
          ->addIncoming(input->second.vector, block);
      if (web.is_mixed) {
        llvm::cast<llvm::PHINode>(merged.packed)
            ->addIncoming(input->second.packed, block);
      }
    }
  }

  llvm::Function& fn_;
  llvm::IRBuilder<> builder_;
  llvm::Type* whole_;
  std::optional<llvm::DominatorTree> dominators_;
  llvm::DenseMap<llvm::Value*, Web> webs_;
  llvm::DenseMap<llvm::Value*, Carried> carried_;
  // The old IR stays whole until the end, for WidthAt to search.
  llvm::SmallVector<std::pair<llvm::Use*, llvm::Value*>> new_operands_;
  llvm::DenseMap<llvm::Value*, llvm::WeakTrackingVH> replacements_;
  llvm::SmallPtrSet<llvm::Instruction*, 16> kept_;
};

}  // namespace

absl::Status CarryTilesAsVectors(llvm::Function& fn) {
  for (llvm::Instruction& inst : llvm::instructions(fn)) {
    if (!HandlesTile(inst)) continue;
    if (absl::Status status = CheckUnderstood(inst); !status.ok())
      return status;
  }
  VectorForm(fn).Run();
  return absl::OkStatus();
}

}  // namespace matlower
