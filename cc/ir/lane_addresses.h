// Where the lanes of a vector's load or store are in memory.

#ifndef MATLOWER_CC_IR_LANE_ADDRESSES_H_
#define MATLOWER_CC_IR_LANE_ADDRESSES_H_

#include <cstdint>
#include <optional>

#include "cc/ir/matrix_ops.h"
#include "llvm/IR/Constant.h"

namespace matlower {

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

// Fails unless `access` is a plain or matrix load or store, of a vector of
// whole bytes, with no run-time stride.
std::optional<LaneAddresses> AddressesOf(const llvm::Instruction& access);

// The vector `value` if it is a constant, or what it loads if that is one.
// Otherwise null. Takes time for each lane of a load.
llvm::Constant* AsConstant(llvm::Value& value);

}  // namespace matlower

#endif  // MATLOWER_CC_IR_LANE_ADDRESSES_H_
