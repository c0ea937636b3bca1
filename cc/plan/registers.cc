#include "cc/plan/registers.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

// More registers would leave no room for a second matrix and a product's
// operands.
constexpr int kMaxRegistersPerMatrix = 8;

int64_t PowerOfTwoAbove(int64_t count) {
  return static_cast<int64_t>(llvm::PowerOf2Ceil(count));
}

// Whether half a register is as good as a whole one. Where that takes two
// passes, filling its second half with another column gains nothing.
bool SuitsHalves(Shape shape, int lanes, const Target& target) {
  if (lanes == 1 || !(target.PrefersHalves() || target.core.double_pumped))
    return false;
  return 2 * shape.rows <= lanes ||
         (target.core.splits_instructions &&
          RegisterCount(shape, {.lanes = lanes / 2}) <= kMaxRegistersPerMatrix);
}

}  // namespace

std::vector<Lanes> BlockLanes(Shape shape, const Blocking& blocking) {
  std::vector<Lanes> registers;
  for (int64_t col = 0; col < shape.cols;
       col += blocking.columns_per_register) {
    const int64_t cols =
        std::min<int64_t>(blocking.columns_per_register, shape.cols - col);
    for (int64_t row = 0, rows = 0; row < shape.rows; row += rows) {
      rows = std::min<int64_t>(blocking.lanes, shape.rows - row);
      if (!blocking.may_pad) rows = PowerOfTwoAbove(rows + 1) / 2;
      const int64_t pitch =
          std::max<int64_t>(PowerOfTwoAbove(rows), blocking.min_lanes);
      Lanes& lanes = registers.emplace_back(pitch * PowerOfTwoAbove(cols));
      for (int64_t c = 0; c < cols; ++c) {
        for (int64_t r = 0; r < rows; ++r) {
          lanes[c * pitch + r] = Coord{row + r, col + c};
        }
      }
    }
  }
  return registers;
}

int64_t SquareSide(llvm::Type* element) {
  return llvm::bit_floor(
      std::max(1U, 128 / StoredType(element)->getScalarSizeInBits()));
}

int64_t TransposedSide(llvm::Type* element, const Target& target) {
  return SquareSide(element) *
         (TransposesDoubleSquares(element->getScalarSizeInBits(), target) ? 2
                                                                          : 1);
}

bool TransposesDoubleSquares(int64_t element_bits, const Target& target) {
  return target.HasMasksAndPermutes() && target.vector_bits == 512 &&
         element_bits >= 32;
}

bool ReadsRhsInVectors(const InnerStep& inner, int lanes,
                       const Target& target) {
  return target.isa == Isa::kNeon && !inner.IsDot() && lanes > 1 && lanes <= 4;
}

int64_t RegisterCount(Shape shape, const Blocking& blocking) {
  return llvm::divideCeilSigned(shape.rows, blocking.lanes) *
         llvm::divideCeilSigned(shape.cols, blocking.columns_per_register);
}

int64_t AccumulatorCount(const Step& step) {
  return step.product->kernel.schedule == Schedule::kAlongDepth
             ? step.blocking.block.size()
             : RegisterCount(step.blocking.block, step.blocking);
}

Blocking SingleBlock(Shape shape, int lanes, const Target& target) {
  if (SuitsHalves(shape, lanes, target)) lanes /= 2;
  Blocking blocking{.block = shape, .lanes = lanes};
  const int64_t pitch = PowerOfTwoAbove(shape.rows);
  if (pitch < lanes && (pitch == shape.rows || target.HasMasksAndPermutes())) {
    blocking.columns_per_register =
        static_cast<int>(std::min(lanes / pitch, PowerOfTwoAbove(shape.cols)));
  }
  return blocking;
}

bool IsCarriedByColumns(const llvm::Value& value, Shape shape) {
  const auto* phi = llvm::dyn_cast<llvm::PHINode>(&value);
  if (phi == nullptr) return false;
  if (shape.cols <= kMaxChainedColumns)
    return llvm::any_of(phi->users(), llvm::IsaPred<MatrixMultiply>);
  return shape.cols == kMaxChainedColumns + 1 &&
         llvm::any_of(phi->incoming_values(), [&](const llvm::Value* next) {
           const auto* product = llvm::dyn_cast<MatrixMultiply>(next);
           return product != nullptr && product->lhs() == phi &&
                  product->rhs() != phi && product->shape() == shape;
         });
}

Blocking PhiBlocking(const Matrix& phi, const Target& target) {
  Blocking blocking = SingleBlock(phi.shape, target.Lanes(phi.element), target);
  if (IsCarriedByColumns(*phi.value, phi.shape))
    blocking.columns_per_register = 1;
  // Products keep one column to a register on such a core. The phi does the
  // same, so that no trip has to split and join the halves.
  if (target.core.may_split &&
      blocking.columns_per_register * phi.shape.rows >
          SquareSide(phi.element) &&
      llvm::any_of(phi.value->users(), llvm::IsaPred<MatrixMultiply>))
    blocking.columns_per_register =
        std::max(1, blocking.columns_per_register / 2);
  return blocking;
}

bool IsShuffledWhole(int64_t size, int lanes) {
  return size <= int64_t{kMaxRegistersPerMatrix} * lanes;
}

bool FitsRegisters(Shape shape, int lanes, const Target& target) {
  return RegisterCount(shape, SingleBlock(shape, lanes, target)) <=
         std::min(kMaxRegistersPerMatrix, target.vector_registers / 2);
}

}  // namespace matlower
