#include "cc/ir/lane_addresses.h"

#include <cstdint>
#include <optional>

#include "cc/ir/lane_index.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/IR/Instructions.h"

namespace matlower {
namespace {

bool IsStore(const llvm::Instruction& access) {
  return llvm::isa<llvm::StoreInst, MatrixStore>(access);
}

// Of a matrix load or store.
Shape ShapeOf(const llvm::Instruction& access) {
  return IsStore(access) ? llvm::cast<MatrixStore>(access).shape()
                         : llvm::cast<MatrixLoad>(access).shape();
}
int64_t ElementBytes(const llvm::Instruction& access) {
  return static_cast<int64_t>(access.getDataLayout().getTypeAllocSize(
      AccessedType(access)->getScalarType()));
}

}  // namespace

llvm::Value* PointerOf(const llvm::Instruction& access) {
  return access.getOperand(IsStore(access) ? 1 : 0);
}

llvm::Type* AccessedType(const llvm::Instruction& access) {
  return IsStore(access) ? access.getOperand(0)->getType() : access.getType();
}

llvm::Value* StrideOf(const llvm::Instruction& access) {
  if (!llvm::isa<MatrixLoad, MatrixStore>(access)) return nullptr;
  return access.getOperand(IsStore(access) ? 2 : 1);
}

llvm::Value* EmitSpan(llvm::IRBuilderBase& builder,
                      const llvm::Instruction& access) {
  llvm::Value* stride = StrideOf(access);
  if (stride == nullptr) {
    return builder.getInt64(
        access.getDataLayout().getTypeStoreSize(AccessedType(access)));
  }
  const Shape shape = ShapeOf(access);
  const int64_t bytes = ElementBytes(access);
  return builder.CreateAdd(
      builder.CreateMul(builder.CreateZExtOrTrunc(stride, builder.getInt64Ty()),
                        builder.getInt64((shape.cols - 1) * bytes)),
      builder.getInt64(shape.rows * bytes));
}

std::optional<LaneAddresses> AddressesOf(const llvm::Instruction& access) {
  const llvm::Type* type = AccessedType(access);
  if (!HasByteLanes(type)) return std::nullopt;
  if (StrideOf(access) == nullptr) {
    return LaneAddresses{
        {LaneCount(type), 1}, LaneCount(type), type->getScalarSizeInBits() / 8};
  }
  const auto* stride = llvm::dyn_cast<llvm::ConstantInt>(StrideOf(access));
  if (stride == nullptr || !stride->getValue().isIntN(32)) return std::nullopt;
  return LaneAddresses{ShapeOf(access),
                       static_cast<int64_t>(stride->getZExtValue()),
                       ElementBytes(access)};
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
