#include "cc/plan/plan.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/DerivedTypes.h"

namespace matlower {
namespace {

// `side` tells the lanes that `step` reads from those that it writes.
LaneRange RangeOf(const Access& access, const Step& step,
                  int64_t OuterLoop::* side) {
  LaneRange range{access.offset, access.offset};
  const auto extend = [&](int64_t count, int64_t distance) {
    (distance < 0 ? range.low : range.high) += distance * (count - 1);
  };
  extend(access.extent.rows, access.row_step);
  extend(access.extent.cols, access.col_step);
  for (const OuterLoop& loop : step.outer_loops) extend(loop.trips, loop.*side);
  return range;
}

}  // namespace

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

LaneRange Step::LanesRead(const Node& node) const {
  return RangeOf(node.access, *this, &OuterLoop::from_step);
}

LaneRange Step::LanesWritten() const {
  return RangeOf(result_access, *this, &OuterLoop::to_step);
}

llvm::SmallVector<int> Step::ScratchMatrices() const {
  llvm::SmallVector<int> matrices{scratch_result};
  if (product) matrices.append({product->lhs.packed, product->rhs.packed});
  if (const TileKernel* kernel = tiles())
    matrices.append({kernel->packed_lhs, kernel->packed_rhs, kernel->sums});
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
  // The elements lie as in a vector, so x86_fp80 takes 10 bytes and not 16.
  matrix.element_bytes = StoredType(element)->getScalarSizeInBits() / 8;
  return static_cast<int>(matrices.size()) - 1;
}

}  // namespace matlower
