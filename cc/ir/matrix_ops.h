// The vocabulary that every stage shares: shapes, typed views of the four
// matrix intrinsics, and the classes of vector instructions around them.

#ifndef MATLOWER_CC_IR_MATRIX_OPS_H_
#define MATLOWER_CC_IR_MATRIX_OPS_H_

#include <cstdint>
#include <optional>

#include "llvm/IR/Constants.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Intrinsics.h"

namespace matlower {

// Element (r, c) of a matrix is lane `c * rows + r` of its vector.
struct Shape {
  int64_t rows = 0;
  int64_t cols = 0;

  int64_t size() const { return rows * cols; }
  Shape Transposed() const { return {cols, rows}; }
  // A single row or column: transposing it moves no lane.
  bool IsVector() const { return rows == 1 || cols == 1; }
  bool operator==(const Shape&) const = default;
};

// The most elements that a matrix may have.
inline constexpr int64_t kMaxMatrixElements = int64_t{1} << 24;

// Where transposing a `shape` matrix puts `lane`.
inline int64_t TransposedLane(int64_t lane, Shape shape) {
  return (lane % shape.rows * shape.cols) + (lane / shape.rows);
}

// The base of the views below, which work with `isa` and `dyn_cast`.
template <llvm::Intrinsic::ID kId>
class MatrixIntrinsic : public llvm::IntrinsicInst {
 public:
  static bool classof(const llvm::Value* value) {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(value);
    return call != nullptr && call->getIntrinsicID() == kId;
  }

 protected:
  int64_t Immediate(unsigned index) const {
    return static_cast<int64_t>(
        llvm::cast<llvm::ConstantInt>(getArgOperand(index))->getZExtValue());
  }
};

class MatrixMultiply
    : public MatrixIntrinsic<llvm::Intrinsic::matrix_multiply> {
 public:
  llvm::Value* lhs() const { return getArgOperand(0); }
  llvm::Value* rhs() const { return getArgOperand(1); }
  int64_t depth() const { return Immediate(3); }
  Shape lhs_shape() const { return {Immediate(2), depth()}; }
  Shape rhs_shape() const { return {depth(), Immediate(4)}; }
  Shape shape() const { return {Immediate(2), Immediate(4)}; }
};

class MatrixTranspose
    : public MatrixIntrinsic<llvm::Intrinsic::matrix_transpose> {
 public:
  llvm::Value* input() const { return getArgOperand(0); }
  Shape input_shape() const { return {Immediate(1), Immediate(2)}; }
  Shape shape() const { return input_shape().Transposed(); }
};

class MatrixLoad
    : public MatrixIntrinsic<llvm::Intrinsic::matrix_column_major_load> {
 public:
  llvm::Value* pointer() const { return getArgOperand(0); }
  // The stride counts elements, and is unsigned.
  llvm::Value* stride() const { return getArgOperand(1); }
  bool is_volatile() const { return Immediate(2) != 0; }
  Shape shape() const { return {Immediate(3), Immediate(4)}; }
};

class MatrixStore
    : public MatrixIntrinsic<llvm::Intrinsic::matrix_column_major_store> {
 public:
  llvm::Value* matrix() const { return getArgOperand(0); }
  llvm::Value* pointer() const { return getArgOperand(1); }
  // The stride counts elements, and is unsigned.
  llvm::Value* stride() const { return getArgOperand(2); }
  bool is_volatile() const { return Immediate(3) != 0; }
  Shape shape() const { return {Immediate(4), Immediate(5)}; }
};

// Whether `id`, or the call `value`, is one of the four matrix intrinsics.
bool IsMatrixIntrinsic(llvm::Intrinsic::ID id);
bool IsMatrixIntrinsic(const llvm::Value* value);
bool HasMatrixIntrinsic(const llvm::Function& function);
// Whether `inst` is one of those, a view or an update. No back end takes these.
bool IsMatrixOperation(const llvm::Instruction& inst);

// The number of lanes of a fixed-size vector; 0 for any other type.
int64_t LaneCount(const llvm::Type* type);

// Vectors of more bytes than this are lowered even where no matrix intrinsic
// touches them. Anything narrower may be ordinary SIMD code.
inline constexpr int64_t kWideBytes = 256;

// Whether `type` is a fixed-size vector of numbers over `kWideBytes`.
bool IsWide(const llvm::Type* type);

// Whether `inst` gives a fixed-size vector of numbers whose every lane depends
// only on the same lane of its vector operands, with no side effect: unary and
// binary operators, casts that keep the lane count, compares, select, freeze,
// and intrinsics such as fmuladd, sqrt, abs and arithmetic.fence. Operands that
// are not vectors apply to all lanes. A phi is not lane-wise.
bool IsLaneWise(const llvm::Instruction& inst);
bool IsLaneWiseIntrinsic(llvm::Intrinsic::ID id);

// Whether `inst` calls one of the `llvm.vector.reduce` intrinsics.
bool IsReduction(const llvm::Instruction& inst);

// An element of one of an instruction's operands.
struct Source {
  unsigned operand;
  int64_t element;
};

// Whether `inst` only picks elements out of its operands.
bool IsMove(const llvm::Instruction& inst);
// Where such an instruction gets `element` from; nowhere if that is poison.
std::optional<Source> SourceOf(const llvm::Instruction& move, int64_t element);

}  // namespace matlower

#endif  // MATLOWER_CC_IR_MATRIX_OPS_H_
