#include "cc/linalg/places.h"

#include <cstdint>
#include <optional>

#include "cc/ir/matrix_ops.h"
#include "cc/linalg/sharing.h"
#include "cc/memory/memory_op.h"
#include "llvm/Analysis/MemoryLocation.h"
#include "llvm/IR/Instructions.h"

namespace matlower::linalg {
namespace {

// Blocks and writers to look at for one operand. It keeps the stage linear.
constexpr int64_t kSearchBudget = 200;

std::optional<Place> Describe(llvm::Value* access, const LinalgPort& port,
                              bool by_rows) {
  const std::optional<MemoryOp> op = MemoryOp::Of(*access);
  const std::optional<MemoryLayout> layout =
      op && op->IsSimple() ? op->LaneLayout() : std::nullopt;
  const Shape stored = by_rows ? port.shape.Transposed() : port.shape;
  if (!layout || (!layout->IsDense() &&
                  (layout->shape != stored || layout->stride < stored.rows ||
                   port.type != LinalgPort::Type::kMatrix)))
    return std::nullopt;
  auto* inst = llvm::cast<llvm::Instruction>(access);
  Place place{.access = inst,
              .pointer = op->pointer,
              .by_rows = by_rows,
              .stride = layout->IsDense() ? stored.rows : layout->stride,
              .align = op->align,
              .alias_tags = inst->getAAMetadata()};
  place.alias_tags.TBAAStruct = nullptr;
  return place;
}

}  // namespace

std::optional<Place> FindSource(const LinalgCall& call, unsigned index,
                                const WriterIndex& writers,
                                llvm::AAResults& aliases) {
  const LinalgOp op = call.op();
  const LinalgPort port = op.Operands()[index];
  const auto [value, is_turned] =
      StripTransposes(call.getArgOperand(index), op.StoredShape(port));
  std::optional<Place> place = Describe(value, port, is_turned != op.row_major);
  if (!place) return std::nullopt;
  const auto location =
      llvm::MemoryLocation::getAfter(place->pointer, place->alias_tags);
  if (!NoneBetween(*place->access, call, BackwardWalk(kSearchBudget, &writers),
                   [&](const llvm::Instruction& inst) {
                     return MayClobber(inst, location, &aliases);
                   }))
    return std::nullopt;
  return place;
}

std::optional<Place> FindDestination(LinalgCall& call, unsigned index) {
  const LinalgOp op = call.op();
  const LinalgPort port = op.Results()[index];
  llvm::Value* value = nullptr;
  for (llvm::User* user : call.users()) {
    if (llvm::cast<llvm::ExtractValueInst>(user)->getIndices()[0] != index)
      continue;
    if (value != nullptr) return std::nullopt;
    value = user;
  }
  const llvm::Value* field = value;
  while (value != nullptr && value->hasOneUse() &&
         llvm::isa<MatrixTranspose>(value->user_back()))
    value = value->user_back();
  if (value == nullptr || !value->hasOneUse() ||
      port.type == LinalgPort::Type::kScalar ||
      !llvm::isa<llvm::StoreInst, MatrixStore>(value->user_back()))
    return std::nullopt;
  const auto* last = llvm::dyn_cast<MatrixTranspose>(value);
  const auto [inner, is_turned] = StripTransposes(
      value, last != nullptr ? last->shape() : op.StoredShape(port));
  const bool by_rows = is_turned != op.row_major;
  if (inner != field ||
      (last != nullptr &&
       last->shape() != (by_rows ? port.shape.Transposed() : port.shape)))
    return std::nullopt;
  return Describe(value->user_back(), port, by_rows);
}

}  // namespace matlower::linalg
