// The one decoding of loads and stores, plain or of a matrix.

#ifndef MATLOWER_CC_MEMORY_MEMORY_OP_H_
#define MATLOWER_CC_MEMORY_MEMORY_OP_H_

#include <cstdint>
#include <optional>

#include "cc/ir/matrix_ops.h"
#include "llvm/IR/Constant.h"
#include "llvm/IR/Instruction.h"
#include "llvm/Support/Alignment.h"

namespace matlower {

// Where the elements of a matrix are, from its first one on.
struct MemoryLayout {
  Shape shape;
  // The stride counts the elements from one column to the next.
  int64_t stride = 0;
  int64_t element_bytes = 0;

  bool IsDense() const { return shape.cols == 1 || stride == shape.rows; }
  // Returns the bytes from the first element to `lane`.
  int64_t OffsetOf(int64_t lane) const {
    return (lane % shape.rows + lane / shape.rows * stride) * element_bytes;
  }
  // Returns the bytes from the first element to the end of the last.
  int64_t SpanBytes() const {
    return (stride * (shape.cols - 1) + shape.rows) * element_bytes;
  }
};

// A load or a store of any type, or one of the two matrix intrinsics for them.
struct MemoryOp {
  // Fails for any other value.
  static std::optional<MemoryOp> Of(const llvm::Value& value);

  llvm::Value* pointer = nullptr;
  // This is null for a load.
  llvm::Value* stored = nullptr;
  llvm::Type* type = nullptr;
  // A plain vector is one column. A scalar is one element, and so is a value
  // whose parts have no addresses of their own, such as a vector of bits.
  Shape shape;
  // The stride counts elements and is unsigned. A plain access has none.
  llvm::Value* stride = nullptr;
  // The intrinsics address an array, and a plain access a vector, so x86_fp80
  // takes 16 bytes in one and 10 in the other. 0 for a scalable type.
  int64_t element_bytes = 0;
  llvm::Align align;
  bool is_volatile = false;
  bool is_atomic = false;

  // Whether it may be moved, repeated or dropped.
  bool IsSimple() const { return !is_volatile && !is_atomic; }
  // Fails if the stride is known only at run time, or is so large that sizes
  // computed from it could overflow.
  std::optional<MemoryLayout> Layout() const;
  // Does the same, but also fails unless the value is a vector of whole bytes.
  std::optional<MemoryLayout> LaneLayout() const;
};

// The vector `value` if it is a constant, or what it loads if that is one.
// Otherwise null. Takes time for each lane of a load.
llvm::Constant* AsConstant(llvm::Value& value);

}  // namespace matlower

#endif  // MATLOWER_CC_MEMORY_MEMORY_OP_H_
