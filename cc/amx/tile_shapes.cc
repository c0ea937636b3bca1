#include "cc/amx/tile_shapes.h"

#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"

namespace matlower {
namespace {

std::string NameOf(const TileOp& op) {
  return op.call()->getCalledFunction()->getName().str();
}

std::string RoleOf(const TileOp& op, const llvm::Use& tile) {
  if (op.kind() != TileOpKind::kProduct) return "operand of " + NameOf(op);
  if (op.IsRightOperand(tile)) return "B of " + NameOf(op) + " (K/4 rows)";
  const bool is_first = &tile == &op.tiles().front();
  return (is_first ? "accumulator of " : "A of ") + NameOf(op);
}

bool PassesTileOn(llvm::Value* value) {
  return llvm::isa<llvm::PHINode, llvm::SelectInst, llvm::FreezeInst,
                   llvm::BitCastInst>(value) ||
         AsCastToTile(value) || AsCastFromTile(value);
}

bool CanCarryTile(const llvm::Value* value) {
  const llvm::Type* type = value->getType();
  return !llvm::isa<llvm::Constant>(value) &&
         (IsTile(value) ||
          (type->isVectorTy() && !type->isIntOrIntVectorTy(1)));
}

absl::Status CheckShape(const TileShape& shape, const std::string& role) {
  const int64_t rows = shape.rows.constant().value_or(1);
  const int64_t bytes = shape.bytes.constant().value_or(4);
  if (rows >= 1 && rows <= kTileRows && bytes >= 4 && bytes <= kTileRowBytes &&
      bytes % 4 == 0) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "the ", role, " has ", shape.rows.ToString(), " rows of ",
      shape.bytes.ToString(),
      " bytes, but a tile has 1 to 16 rows of 4 to 64 bytes, in steps of 4"));
}

}  // namespace

TileShapeMap InferTileShapes(llvm::Function& fn) {
  TileShapeMap shapes;
  const llvm::SmallVector<TileOp> ops = TileOpsOf(fn);
  for (const TileOp& op : ops) {
    if (!IsTile(op.call())) continue;
    shapes.insert(
        {op.call(),
         {op.shape(), op.call(), nullptr, "result of " + NameOf(op)}});
  }
  for (const TileOp& op : ops) {
    for (const llvm::Use& tile : op.tiles()) {
      if (!CanCarryTile(tile.get())) continue;
      shapes.insert({tile.get(),
                     {op.ShapeOf(tile), op.call(), nullptr, RoleOf(op, tile)}});
    }
  }
  // The map is its own breadth-first queue.
  for (size_t next = 0; next < shapes.size(); ++next) {
    auto [value, found] = shapes.begin()[static_cast<ptrdiff_t>(next)];
    found.from = value;
    llvm::SmallVector<llvm::Value*> neighbours;
    if (PassesTileOn(value)) {
      llvm::append_range(neighbours,
                         llvm::cast<llvm::User>(value)->operand_values());
    }
    llvm::copy_if(value->users(), std::back_inserter(neighbours), PassesTileOn);
    for (llvm::Value* neighbour : neighbours) {
      if (CanCarryTile(neighbour)) shapes.insert({neighbour, found});
    }
  }
  return shapes;
}

std::optional<llvm::DenseMap<llvm::Value*, TileShape>> TileRegisterShapes(
    llvm::Function& fn) {
  llvm::DenseMap<llvm::Value*, TileShape> shapes;
  llvm::SmallVector<llvm::Value*> pending;
  for (const TileOp& op : TileOpsOf(fn)) {
    if (!IsTile(op.call())) continue;
    shapes[op.call()] = op.shape();
    pending.push_back(op.call());
  }
  const llvm::DominatorTree dominators(fn);
  while (!pending.empty()) {
    llvm::Value* tile = pending.pop_back_val();
    const TileShape shape = shapes.lookup(tile);
    for (llvm::User* user : tile->users()) {
      if (TileOp::Match(user)) continue;
      auto* phi = llvm::dyn_cast<llvm::PHINode>(user);
      if (phi == nullptr) return std::nullopt;
      const auto [entry, is_new] = shapes.try_emplace(phi, shape);
      if (entry->second != shape ||
          !shape.IsKnownAbove(phi->getParent(), dominators)) {
        return std::nullopt;
      }
      if (is_new) pending.push_back(phi);
    }
  }
  const auto lacks_shape = [&](llvm::Value* value) {
    return IsTile(value) && !shapes.contains(value);
  };
  for (llvm::Instruction& inst : llvm::instructions(fn)) {
    if (lacks_shape(&inst) ||
        llvm::any_of(inst.operand_values(), lacks_shape)) {
      return std::nullopt;
    }
  }
  return shapes;
}

absl::Status CheckTileShapes(llvm::Function& fn) {
  absl::Status status;
  for (const TileOp& op : TileOpsOf(fn)) {
    status.Update(CheckShape(op.shape(), "tile of " + NameOf(op)));
    for (const llvm::Use& tile : op.tiles()) {
      status.Update(CheckShape(op.ShapeOf(tile), RoleOf(op, tile)));
    }
  }
  return status;
}

}  // namespace matlower
