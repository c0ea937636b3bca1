// Where the lanes of a load or store, plain or of a matrix, are in memory.

#ifndef MATLOWER_CC_IR_LANE_ADDRESSES_H_
#define MATLOWER_CC_IR_LANE_ADDRESSES_H_

#include <cstdint>
#include <optional>

#include "cc/ir/matrix_ops.h"
#include "llvm/IR/Constant.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower {

// These four take any such load or store.
llvm::Value* PointerOf(const llvm::Instruction& access);
llvm::Type* AccessedType(const llvm::Instruction& access);
// Null for a plain access.
llvm::Value* StrideOf(const llvm::Instruction& access);
// The bytes from the first element to the end of the last, as an i64.
llvm::Value* EmitSpan(llvm::IRBuilderBase& builder,
                      const llvm::Instruction& access);

struct LaneAddresses {
  Shape shape;
  // In elements.
  int64_t stride = 0;
  int64_t element_bytes = 0;

  // In bytes from the pointer.
  int64_t OffsetOf(int64_t lane) const {
    return (lane % shape.rows + lane / shape.rows * stride) * element_bytes;
  }
};

// Fails unless `access` is of a vector of whole bytes, with no run-time stride.
std::optional<LaneAddresses> AddressesOf(const llvm::Instruction& access);

// The vector `value` if it is a constant, or what it loads if that is one.
// Otherwise null. Takes time for each lane of a load.
llvm::Constant* AsConstant(llvm::Value& value);

}  // namespace matlower

#endif  // MATLOWER_CC_IR_LANE_ADDRESSES_H_
