#include "cc/memory/memory_op.h"

#include <cstdint>
#include <optional>

#include "cc/ir/lane_index.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/IR/DataLayout.h"
#include "llvm/IR/Instructions.h"

namespace matlower {
namespace {

constexpr unsigned kMaxStrideBits = 28;

template <typename Intrinsic>
MemoryOp DecodeIntrinsic(const Intrinsic& call, llvm::Value* stored) {
  const llvm::DataLayout& layout = call.getDataLayout();
  llvm::Type* type = stored != nullptr ? stored->getType() : call.getType();
  llvm::Type* element = type->getScalarType();
  return {
      .pointer = call.pointer(),
      .stored = stored,
      .type = type,
      .shape = call.shape(),
      .stride = call.stride(),
      .element_bytes = static_cast<int64_t>(layout.getTypeAllocSize(element)),
      .align = layout.getValueOrABITypeAlignment(
          call.getParamAlign(stored != nullptr ? 1 : 0), element),
      .is_volatile = call.is_volatile()};
}

MemoryOp DecodePlain(const llvm::Instruction& inst, llvm::Value* stored) {
  llvm::Type* type = llvm::getLoadStoreType(&inst);
  const int64_t elements = HasByteLanes(type) ? LaneCount(type) : 1;
  const llvm::TypeSize size = inst.getDataLayout().getTypeStoreSize(type);
  return {.pointer = inst.getOperand(stored != nullptr ? 1 : 0),
          .stored = stored,
          .type = type,
          .shape = {elements, 1},
          .element_bytes =
              size.isFixed()
                  ? static_cast<int64_t>(size.getFixedValue()) / elements
                  : 0,
          .align = llvm::getLoadStoreAlignment(&inst),
          .is_volatile = inst.isVolatile(),
          .is_atomic = inst.isAtomic()};
}

}  // namespace

std::optional<MemoryOp> MemoryOp::Of(const llvm::Value& value) {
  if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&value))
    return DecodePlain(*load, nullptr);
  if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&value))
    return DecodePlain(*store, store->getOperand(0));
  if (const auto* load = llvm::dyn_cast<MatrixLoad>(&value))
    return DecodeIntrinsic(*load, nullptr);
  if (const auto* store = llvm::dyn_cast<MatrixStore>(&value))
    return DecodeIntrinsic(*store, store->matrix());
  return std::nullopt;
}

std::optional<MemoryLayout> MemoryOp::Layout() const {
  if (type->isScalableTy()) return std::nullopt;
  if (shape.cols == 1) return MemoryLayout{shape, shape.rows, element_bytes};
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(stride);
  if (constant == nullptr || !constant->getValue().isIntN(kMaxStrideBits))
    return std::nullopt;
  return MemoryLayout{shape, static_cast<int64_t>(constant->getZExtValue()),
                      element_bytes};
}

std::optional<MemoryLayout> MemoryOp::LaneLayout() const {
  return HasByteLanes(type) ? Layout() : std::nullopt;
}

llvm::Constant* AsConstant(llvm::Value& value) {
  const std::optional<MemoryOp> load = MemoryOp::Of(value);
  if (!load) return llvm::dyn_cast<llvm::Constant>(&value);
  auto* pointer = llvm::dyn_cast<llvm::Constant>(load->pointer);
  const std::optional<MemoryLayout> place = load->LaneLayout();
  if (pointer == nullptr || !place || load->is_volatile ||
      load->stored != nullptr)
    return nullptr;
  const llvm::DataLayout& layout =
      llvm::cast<llvm::Instruction>(value).getDataLayout();
  llvm::SmallVector<llvm::Constant*> lanes;
  for (int64_t lane = 0; lane < place->shape.size(); ++lane) {
    lanes.push_back(llvm::ConstantFoldLoadFromConstPtr(
        pointer, load->type->getScalarType(),
        llvm::APInt(64, place->OffsetOf(lane))
            .zextOrTrunc(layout.getIndexTypeSizeInBits(pointer->getType())),
        layout));
    if (lanes.back() == nullptr) return nullptr;
  }
  return llvm::ConstantVector::get(lanes);
}

}  // namespace matlower
