#include "cc/amx/tile_phis.h"

#include <cstddef>
#include <optional>

#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

namespace matlower {
namespace {

using Merges = llvm::SmallSetVector<llvm::Instruction*, 16>;

llvm::Instruction* AsMerge(llvm::Value* value) {
  auto* select = llvm::dyn_cast<llvm::SelectInst>(value);
  if (select == nullptr) return llvm::dyn_cast<llvm::PHINode>(value);
  return select->getCondition()->getType()->isVectorTy() ? nullptr : select;
}

llvm::SmallVector<llvm::Value*, 4> InputsOf(llvm::Instruction* merge) {
  llvm::SmallVector<llvm::Value*, 4> inputs;
  for (llvm::Value* input : merge->operand_values()) {
    if (input->getType()->isVectorTy()) {
      inputs.push_back(StripVectorBitcasts(input));
    }
  }
  return inputs;
}

llvm::SmallVector<llvm::Instruction*, 4> MergesUsing(llvm::Value* vector) {
  llvm::SmallVector<llvm::Instruction*, 4> merges;
  llvm::SmallVector<llvm::Value*, 4> pending = {vector};
  while (!pending.empty()) {
    for (llvm::User* user : pending.pop_back_val()->users()) {
      if (llvm::Instruction* merge = AsMerge(user)) {
        merges.push_back(merge);
      } else if (StripVectorBitcasts(user) != user) {
        pending.push_back(user);
      }
    }
  }
  return merges;
}

void AddUpstream(Merges& merges) {
  for (size_t next = 0; next < merges.size(); ++next) {
    for (llvm::Value* input : InputsOf(merges[next])) {
      if (llvm::Instruction* merge = AsMerge(input)) merges.insert(merge);
    }
  }
}

void AddDownstream(Merges& merges) {
  for (size_t next = 0; next < merges.size(); ++next) {
    merges.insert_range(MergesUsing(merges[next]));
  }
}

// The merges whose value a tile instruction may use.
Merges FeedingTiles(llvm::Function& fn) {
  Merges merges;
  for (llvm::Instruction& inst : llvm::instructions(fn)) {
    const auto cast = AsCastToTile(&inst);
    if (!cast) continue;
    if (auto* merge = AsMerge(StripVectorBitcasts(cast->input()))) {
      merges.insert(merge);
    }
  }
  AddUpstream(merges);
  return merges;
}

// The merges whose value may be a tile instruction's result.
Merges FedByTiles(llvm::Function& fn) {
  Merges merges;
  for (llvm::Instruction& inst : llvm::instructions(fn)) {
    if (AsCastFromTile(&inst)) merges.insert_range(MergesUsing(&inst));
  }
  AddDownstream(merges);
  return merges;
}

// The merges that may hold a vector which never was a tile, of those that lead
// to `merges`.
Merges FedByVectors(Merges merges) {
  AddUpstream(merges);
  merges.remove_if([](llvm::Instruction* merge) {
    return llvm::all_of(InputsOf(merge), [](llvm::Value* input) {
      return AsMerge(input) != nullptr || AsCastFromTile(input) ||
             llvm::isa<llvm::UndefValue>(input);
    });
  });
  AddDownstream(merges);
  return merges;
}

// The merges worth a tile register.
Merges Candidates(llvm::Function& fn) {
  Merges candidates = FeedingTiles(fn);
  const Merges results = FedByTiles(fn);
  const Merges vectors = FedByVectors(results);
  for (llvm::Instruction* merge : results) {
    if (!vectors.contains(merge)) candidates.insert(merge);
  }
  AddUpstream(candidates);
  return candidates;
}

llvm::PHINode* SelectToPhi(llvm::SelectInst* select) {
  llvm::IRBuilder<> builder(select);
  llvm::Value* condition = select->getCondition();
  // A branch on poison is undefined, where a select is only poison.
  if (!llvm::isGuaranteedNotToBeUndefOrPoison(condition)) {
    condition = builder.CreateFreeze(condition);
  }
  llvm::Instruction* yes = nullptr;
  llvm::Instruction* no = nullptr;
  llvm::SplitBlockAndInsertIfThenElse(condition, select->getIterator(), &yes,
                                      &no);
  builder.SetInsertPoint(select);
  llvm::PHINode* phi = builder.CreatePHI(select->getType(), 2);
  phi->addIncoming(select->getTrueValue(), yes->getParent());
  phi->addIncoming(select->getFalseValue(), no->getParent());
  phi->takeName(select);
  select->replaceAllUsesWith(phi);
  select->eraseFromParent();
  return phi;
}

// The candidates joined to `start`, which share one register or none.
Merges GroupOf(llvm::Instruction* start, const Merges& candidates) {
  Merges group;
  group.insert(start);
  for (size_t next = 0; next < group.size(); ++next) {
    llvm::SmallVector<llvm::Instruction*, 4> neighbours =
        MergesUsing(group[next]);
    for (llvm::Value* input : InputsOf(group[next])) {
      neighbours.push_back(AsMerge(input));
    }
    for (llvm::Instruction* neighbour : neighbours) {
      if (candidates.contains(neighbour)) group.insert(neighbour);
    }
  }
  return group;
}

// The one view of all the results that enter `group`, or else `wanted`.
std::optional<TileView> ViewOfGroup(const Merges& group,
                                    std::optional<TileView> wanted) {
  std::optional<TileView> view;
  for (llvm::Instruction* phi : group) {
    for (llvm::Value* input : InputsOf(phi)) {
      const std::optional<TileView> made = ViewOfResult(input);
      if (!made) continue;
      if (view && !view->Accepts(*made)) return std::nullopt;
      view = made;
    }
  }
  if (view || !wanted) return view;
  return TileView{wanted->shape, wanted->layout};
}

// Whether the tile can be made on every edge that brings a plain vector.
bool CanHold(llvm::PHINode* phi, const TileShape& shape,
             const TilePaths& paths) {
  if (!shape.IsKnownAbove(phi->getParent(), paths.dominators())) return false;
  return llvm::all_of(phi->incoming_values(), [&](const llvm::Use& use) {
    llvm::Value* input = StripVectorBitcasts(use.get());
    const llvm::BasicBlock* edge = phi->getIncomingBlock(use);
    return llvm::isa<llvm::PHINode>(input) || AsCastFromTile(input) ||
           (input != edge->getTerminator() && paths.RunsShape(edge, shape));
  });
}

}  // namespace

bool TileView::Accepts(const TileView& made) const {
  const bool are_rows_known =
      shape.rows.constant() && made.shape.rows.constant();
  return shape.bytes == made.shape.bytes &&
         (shape.rows == made.shape.rows ||
          (has_implied_rows && !are_rows_known)) &&
         (layout == made.layout || shape.bytes.constant() == kTileRowBytes);
}

llvm::Value* StripVectorBitcasts(llvm::Value* value) {
  while (auto* cast = llvm::dyn_cast<llvm::BitCastInst>(value)) {
    if (!cast->getSrcTy()->isVectorTy() || !cast->getDestTy()->isVectorTy()) {
      break;
    }
    value = cast->getOperand(0);
  }
  return value;
}

std::optional<TileView> ViewOfResult(llvm::Value* vector) {
  const auto cast = AsCastFromTile(vector);
  if (!cast) return std::nullopt;
  const auto op = TileOp::Match(cast->input());
  if (!op) return std::nullopt;
  return TileView{op->shape(), cast->layout};
}

std::optional<TileView> ViewOfOperand(const TileOp& op, const llvm::Use& tile) {
  const auto cast = AsCastToTile(tile.get());
  if (!cast) return std::nullopt;
  return TileView{op.ShapeOf(tile), cast->layout, op.IsRightOperand(tile)};
}

TilePaths::TilePaths(llvm::Function& fn)
    : dominators_(fn), post_dominators_(fn) {
  for (const TileOp& op : TileOpsOf(fn)) {
    llvm::SmallVector<TileShape, 4> used = {op.shape()};
    for (const llvm::Use& tile : op.tiles()) used.push_back(op.ShapeOf(tile));
    auto& known = shapes_[op.call()->getParent()];
    for (const TileShape& shape : used) {
      if (!llvm::is_contained(known, shape)) known.push_back(shape);
    }
  }
  for (const llvm::DomTreeNode* root :
       {dominators_.getRootNode(), post_dominators_.getRootNode()}) {
    for (const llvm::DomTreeNode* node : llvm::depth_first(root)) {
      nearest_[node] = shapes_.contains(node->getBlock())
                           ? node
                           : nearest_.lookup(node->getIDom());
    }
  }
}

bool TilePaths::RunsTiles(const llvm::BasicBlock* block) const {
  return nearest_.lookup(dominators_.getNode(block)) != nullptr ||
         nearest_.lookup(post_dominators_.getNode(block)) != nullptr;
}

bool TilePaths::RunsShape(const llvm::BasicBlock* block,
                          const TileShape& shape) const {
  if (shape.IsConstant()) return RunsTiles(block);
  for (const llvm::DomTreeNode* start :
       {dominators_.getNode(block), post_dominators_.getNode(block)}) {
    for (const llvm::DomTreeNode* node = nearest_.lookup(start);
         node != nullptr; node = nearest_.lookup(node->getIDom())) {
      if (llvm::is_contained(shapes_.at(node->getBlock()), shape)) return true;
    }
  }
  return false;
}

void PrepareTilePhis(llvm::Function& fn) {
  Merges merges = Candidates(fn);
  // A result that only some path passes on is best stored on that path.
  for (llvm::Instruction* merge : FedByTiles(fn)) {
    if (llvm::isa<llvm::PHINode>(merge)) merges.insert(merge);
  }
  llvm::SmallSetVector<llvm::BasicBlock*, 8> blocks;
  llvm::SmallVector<llvm::Instruction*> phis;
  for (llvm::Instruction* merge : merges) {
    auto* select = llvm::dyn_cast<llvm::SelectInst>(merge);
    phis.push_back(select == nullptr ? merge : SelectToPhi(select));
  }
  for (llvm::Instruction* phi : phis) blocks.insert(phi->getParent());
  for (llvm::BasicBlock* block : blocks) SplitEdgesInto(block);
}

llvm::MapVector<llvm::PHINode*, TilePhi> ChooseTilePhis(
    llvm::Function& fn, const TilePaths& paths) {
  llvm::DenseMap<llvm::Value*, TileView> wanted;
  for (const TileOp& op : TileOpsOf(fn)) {
    for (const llvm::Use& tile : op.tiles()) {
      if (const auto view = ViewOfOperand(op, tile)) {
        llvm::Value* vector = llvm::cast<llvm::User>(tile)->getOperand(0);
        wanted.try_emplace(StripVectorBitcasts(vector), *view);
      }
    }
  }
  const Merges candidates = Candidates(fn);
  const Merges vectors = FedByVectors(candidates);
  llvm::SmallPtrSet<llvm::Instruction*, 16> seen;
  llvm::MapVector<llvm::PHINode*, TilePhi> chosen;
  for (llvm::Instruction* start : candidates) {
    if (seen.contains(start)) continue;
    const Merges group = GroupOf(start, candidates);
    seen.insert_range(group);
    std::optional<TileView> view;
    for (llvm::Instruction* phi : group) {
      if (!view && wanted.contains(phi)) view = wanted.at(phi);
    }
    view = ViewOfGroup(group, view);
    if (!view || !llvm::all_of(group, [&](llvm::Instruction* phi) {
          return CanHold(llvm::cast<llvm::PHINode>(phi), view->shape, paths);
        })) {
      continue;
    }
    for (llvm::Instruction* phi : group) {
      const bool fills_vector =
          view->shape.IsFull() &&
          phi->getType()->getPrimitiveSizeInBits() <= uint64_t{kTileBytes} * 8;
      chosen.insert({llvm::cast<llvm::PHINode>(phi),
                     {*view, fills_vector || !vectors.contains(phi)}});
    }
  }
  return chosen;
}

}  // namespace matlower
