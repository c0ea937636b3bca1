// Turns the index of an extractelement or insertelement into an address offset.

#ifndef MATLOWER_CC_IR_LANE_INDEX_H_
#define MATLOWER_CC_IR_LANE_INDEX_H_

#include <cstdint>

namespace llvm {
class IRBuilderBase;
class Instruction;
class ScalarEvolution;
class Type;
class Value;
}  // namespace llvm

namespace matlower {

// Whether `type` is a fixed-size vector of numbers whose lanes have addresses.
// The others are packed bit by bit.
bool HasByteLanes(const llvm::Type* type);

// Whether `index` is provably below `lanes`, and not poison, at `position`.
// `evolution` may be null; it adds loop bounds to what can be proved.
bool IsLaneInRange(llvm::Value* index, uint64_t lanes,
                   const llvm::Instruction* position,
                   llvm::ScalarEvolution* evolution);

// Returns an i64 below `lanes`, equal to `index` whenever that is in range.
//
// A vector index that is out of range or poison only gives poison, while such
// an address would be undefined behaviour. So the index is frozen and clamped,
// unless it is provably in range at the builder's position: a clamp would keep
// the loop around it from being vectorised.
llvm::Value* InBoundsLane(llvm::IRBuilderBase& builder, llvm::Value* index,
                          uint64_t lanes,
                          llvm::ScalarEvolution* evolution = nullptr);

}  // namespace matlower

#endif  // MATLOWER_CC_IR_LANE_INDEX_H_
