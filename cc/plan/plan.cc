#include "cc/plan/plan.h"

#include "llvm/IR/DerivedTypes.h"

namespace matlower {

int64_t ConstantLane(const llvm::Instruction& access) {
  const auto* index = llvm::cast<llvm::ConstantInt>(LaneIndex(access));
  return static_cast<int64_t>(
      index->getLimitedValue(LaneCount(access.getOperand(0)->getType()) - 1));
}

llvm::Type* StoredType(llvm::Type* element) {
  if (!element->isIntegerTy()) return element;
  return llvm::IntegerType::get(
      element->getContext(), llvm::alignTo(element->getIntegerBitWidth(), 8));
}

int Plan::AddMatrix(llvm::Value* value, llvm::Type* element, Shape shape,
                    Home home) {
  Matrix& matrix = matrices.emplace_back();
  matrix.value = value;
  matrix.element = element;
  matrix.shape = shape;
  matrix.home = home;
  matrix.stride = shape.rows;
  // As in a vector, so that x86_fp80 takes 10 bytes and not 16.
  matrix.element_bytes = StoredType(element)->getScalarSizeInBits() / 8;
  return static_cast<int>(matrices.size()) - 1;
}

}  // namespace matlower
