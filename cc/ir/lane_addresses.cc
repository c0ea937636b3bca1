#include "cc/ir/lane_addresses.h"

#include <cstdint>
#include <optional>

#include "cc/ir/lane_index.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/IR/Instructions.h"

namespace matlower {
namespace {

template <typename Intrinsic>
std::optional<LaneAddresses> OfColumns(const Intrinsic& access,
                                       llvm::Type* type) {
  const auto* stride = llvm::dyn_cast<llvm::ConstantInt>(access.stride());
  if (stride == nullptr || !stride->getValue().isIntN(32) ||
      !HasByteLanes(type))
    return std::nullopt;
  return LaneAddresses{
      access.shape(), static_cast<int64_t>(stride->getZExtValue()),
      static_cast<int64_t>(
          access.getDataLayout().getTypeAllocSize(type->getScalarType()))};
}

}  // namespace

std::optional<LaneAddresses> AddressesOf(const llvm::Instruction& access) {
  if (const auto* load = llvm::dyn_cast<MatrixLoad>(&access))
    return OfColumns(*load, load->getType());
  if (const auto* store = llvm::dyn_cast<MatrixStore>(&access))
    return OfColumns(*store, store->matrix()->getType());
  if (!llvm::isa<llvm::LoadInst, llvm::StoreInst>(access)) return std::nullopt;
  const llvm::Type* type = llvm::getLoadStoreType(&access);
  if (!HasByteLanes(type)) return std::nullopt;
  return LaneAddresses{
      {LaneCount(type), 1}, LaneCount(type), type->getScalarSizeInBits() / 8};
}

llvm::Constant* AsConstant(llvm::Value& value) {
  if (!llvm::isa<llvm::LoadInst, MatrixLoad>(value))
    return llvm::dyn_cast<llvm::Constant>(&value);
  const auto& load = llvm::cast<llvm::Instruction>(value);
  auto* pointer = llvm::dyn_cast<llvm::Constant>(load.getOperand(0));
  const std::optional<LaneAddresses> place = AddressesOf(load);
  if (pointer == nullptr || !place || load.isVolatile()) return nullptr;
  const llvm::DataLayout& layout = load.getDataLayout();
  llvm::SmallVector<llvm::Constant*> lanes;
  for (int64_t lane = 0; lane < place->shape.size(); ++lane) {
    lanes.push_back(llvm::ConstantFoldLoadFromConstPtr(
        pointer, load.getType()->getScalarType(),
        llvm::APInt(64, place->OffsetOf(lane))
            .zextOrTrunc(layout.getIndexTypeSizeInBits(pointer->getType())),
        layout));
    if (lanes.back() == nullptr) return nullptr;
  }
  return llvm::ConstantVector::get(lanes);
}

}  // namespace matlower
