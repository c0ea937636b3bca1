#include "python/bindings/records.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cc/amx/tile_shapes.h"
#include "cc/ir/front.h"
#include "cc/ir/linalg_ops.h"
#include "cc/ir/matrix_ops.h"
#include "cc/shape/shape_map.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/ModuleSlotTracker.h"

namespace matlower::python {
namespace {

namespace json = llvm::json;

std::string KindOf(const llvm::Value& value) {
  if (const auto* call = llvm::dyn_cast<LinalgCall>(&value))
    return call->op().KindName().str();
  if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&value)) {
    llvm::StringRef name = llvm::Intrinsic::getBaseName(call->getIntrinsicID());
    for (const char* part :
         {"llvm.", "matrix.", "column.major.", "vector.", "x86."}) {
      name.consume_front(part);
    }
    name.consume_back(".internal");
    return name.str();
  }
  const auto* inst = llvm::dyn_cast<llvm::Instruction>(&value);
  return inst != nullptr ? inst->getOpcodeName() : "parameter";
}

// Operands come before their users, but for those carried around a loop.
std::vector<const llvm::Value*> InOrder(const llvm::Function& function) {
  llvm::SmallSetVector<const llvm::BasicBlock*, 8> blocks;
  blocks.insert_range(
      llvm::ReversePostOrderTraversal<const llvm::Function*>(&function));
  blocks.insert_range(llvm::make_pointer_range(function));
  std::vector<const llvm::Value*> values;
  llvm::append_range(values, llvm::make_pointer_range(function.args()));
  for (const llvm::BasicBlock* block : blocks) {
    llvm::append_range(values, llvm::make_pointer_range(*block));
  }
  return values;
}

// Shuffles, insertions and calls have no shape, but join values that have.
llvm::SmallSetVector<const llvm::Value*, 16> ConnectedToMatrices(
    llvm::ArrayRef<const llvm::Value*> values, const ShapeMap& shapes) {
  llvm::SmallSetVector<const llvm::Value*, 16> connected;
  for (const llvm::Value* value : values) {
    if (shapes.FactOf(value) != nullptr || IsWide(value->getType()) ||
        value->getType()->isX86_AMXTy()) {
      connected.insert(value);
    }
  }
  const auto reach = [&](const llvm::Value* value) {
    if (value->getType()->isVectorTy() && !llvm::isa<llvm::Constant>(value)) {
      connected.insert(value);
    }
  };
  for (size_t next = 0; next < connected.size(); ++next) {
    llvm::for_each(connected[next]->users(), reach);
    if (const auto* inst = llvm::dyn_cast<llvm::Instruction>(connected[next])) {
      llvm::for_each(inst->operand_values(), reach);
    }
  }
  return connected;
}

struct TileFact {
  InferredTileShape inferred{};
  int round = 0;
};

class ShapeRecord {
 public:
  ShapeRecord(llvm::Function& function, llvm::ModuleSlotTracker& slots,
              bool row_major)
      : function_(function),
        slots_(slots),
        shapes_(InferShapes(function, row_major)) {
    slots.incorporateFunction(function);
    for (const auto& [value, tile] : InferTileShapes(function)) {
      const int round = tile.from == nullptr ? 0 : tiles_[tile.from].round + 1;
      tiles_[value] = {.inferred = tile, .round = round};
    }
    const std::vector<const llvm::Value*> all = InOrder(function);
    const auto connected = ConnectedToMatrices(all, shapes_);
    for (const llvm::Value* value : all) {
      if (!connected.contains(value)) continue;
      indices_[value] = values_.size();
      values_.push_back(value);
    }
  }

  json::Object ToJson() {
    json::Array values;
    for (const llvm::Value* value : values_) values.push_back(Describe(*value));
    json::Array reshapes;
    for (const Reshape& reshape : shapes_.reshapes()) {
      reshapes.push_back(
          json::Object{{"value", NameOf(*reshape.use->get())},
                       {"user", NameOf(*reshape.use->getUser())},
                       {"rows", Oriented(reshape.read_as).rows},
                       {"cols", Oriented(reshape.read_as).cols}});
    }
    return json::Object{{"name", function_.getName().str()},
                        {"source_name", json::fixUTF8(SourceName(function_))},
                        {"values", std::move(values)},
                        {"reshapes", std::move(reshapes)}};
  }

 private:
  bool IsFlipped() const { return HoldsTransposes(function_); }

  Shape Oriented(Shape shape) const {
    return IsFlipped() ? shape.Transposed() : shape;
  }

  std::string NameOf(const llvm::Value& value) {
    if (value.hasName()) return value.getName().str();
    const int slot =
        llvm::isa<llvm::Constant>(value) ? -1 : slots_.getLocalSlot(&value);
    return slot < 0 ? "" : std::to_string(slot);
  }

  json::Object Describe(const llvm::Value& value) {
    json::Array operands;
    unsigned line = 0;
    if (const auto* inst = llvm::dyn_cast<llvm::Instruction>(&value)) {
      if (inst->getDebugLoc()) line = inst->getDebugLoc().getLine();
      for (const llvm::Value* operand : inst->operand_values()) {
        if (indices_.contains(operand)) operands.push_back(indices_[operand]);
      }
      if (IsFlipped() && llvm::isa<MatrixMultiply>(inst))
        std::ranges::reverse(operands);
    }
    json::Object record{{"name", NameOf(value)},
                        {"kind", KindOf(value)},
                        {"line", line},
                        {"intrinsic", IsMatrixIntrinsic(&value)},
                        {"operands", std::move(operands)}};
    if (const ShapeFact* fact = shapes_.FactOf(&value)) {
      record["rows"] = Oriented(fact->shape).rows;
      record["cols"] = Oriented(fact->shape).cols;
      record["reason"] = DescribeReason(*fact, slots_);
      record["round"] = fact->round;
      record["direction"] = DirectionName(fact->direction);
      if (indices_.contains(fact->source)) {
        record["source"] = indices_[fact->source];
      }
    } else if (const auto tile = tiles_.find(&value); tile != tiles_.end()) {
      DescribeTile(value, tile->second, record);
    }
    return record;
  }

  void DescribeTile(const llvm::Value& value, const TileFact& tile,
                    json::Object& record) {
    const auto size = [](const TileExtent& extent) {
      const std::optional<int64_t> constant = extent.constant();
      return constant ? json::Value(*constant) : json::Value(extent.ToString());
    };
    const llvm::Value* from = tile.inferred.from;
    Direction direction = Direction::kSeed;
    if (from != nullptr) {
      direction = llvm::is_contained(from->users(), &value)
                      ? Direction::kForward
                      : Direction::kBackward;
    }
    record["rows"] = size(tile.inferred.shape.rows);
    record["cols"] = size(tile.inferred.shape.bytes);
    record["reason"] = "a tile's rows and bytes, as " + tile.inferred.reason;
    record["round"] = tile.round;
    record["direction"] = DirectionName(direction);
    if (indices_.contains(from)) record["source"] = indices_[from];
  }

  const llvm::Function& function_;
  llvm::ModuleSlotTracker& slots_;
  const ShapeMap shapes_;
  llvm::DenseMap<const llvm::Value*, TileFact> tiles_;
  std::vector<const llvm::Value*> values_;
  llvm::DenseMap<const llvm::Value*, size_t> indices_;
};

}  // namespace

json::Array DescribeShapes(llvm::Module& module, bool row_major) {
  llvm::ModuleSlotTracker slots(&module, /*ShouldInitializeAllMetadata=*/false);
  json::Array functions;
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) {
      functions.push_back(ShapeRecord(function, slots, row_major).ToJson());
    }
  }
  return functions;
}

}  // namespace matlower::python
