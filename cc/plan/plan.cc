#include "cc/plan/plan.h"

#include "llvm/ADT/STLExtras.h"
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

void Provisos::Add(const Provisos& other) {
  // Or a chain of scalings would test each factor at each link.
  constexpr size_t kMaxScalars = 8;
  scalars.insert_range(other.scalars);
  whole_matrix |= other.whole_matrix || scalars.size() > kMaxScalars;
  if (whole_matrix) scalars.clear();
}

llvm::SmallVector<int> Step::ScratchMatrices() const {
  llvm::SmallVector<int> matrices{detour};
  if (product) matrices.append({product->packed_lhs, product->packed_rhs});
  if (product && product->tiles) {
    matrices.append({product->tiles->packed_lhs, product->tiles->packed_rhs,
                     product->tiles->sums});
  }
  llvm::erase(matrices, kNone);
  return matrices;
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
