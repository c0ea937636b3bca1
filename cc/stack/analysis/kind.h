// Sorts instructions by how a group of items does them.

#ifndef MATLOWER_CC_STACK_ANALYSIS_KIND_H_
#define MATLOWER_CC_STACK_ANALYSIS_KIND_H_

#include <cstdint>
#include <string>

#include "cc/ir/matrix_ops.h"
#include "llvm/ADT/SmallBitVector.h"
#include "llvm/IR/Instruction.h"

namespace matlower::stack {

// As metadata on a loop's latch, this promises that no trip touches memory
// which another writes, the locals that each trip starts afresh aside.
inline constexpr char kIndependentTrips[] = "matlower.independent";
// On a function, this promises that a counted loop could start any of its
// trips, even one after a trip that leaves early.
inline constexpr char kWholeStacks[] = "matlower-whole-stacks";
// On a call, this says that one call may answer for all the items of a group.
inline constexpr char kOncePerGroup[] = "matlower-once-per-group";

// A value of more elements is kept in a slot, and loops work on it.
inline constexpr int64_t kMaxUnrolledElements = 24;
// A product of more multiplications is a nest of loops.
inline constexpr int64_t kMaxUnrolledTerms = 128;

enum class Kind : uint8_t {
  kHint,  // It computes nothing, as an assumption does.
  kBranch,
  kPhi,
  kMove,
  kIndexedMove,  // An element is read or replaced at a run-time index.
  kLaneWise,
  kAddress,
  kPackedBits,  // A vector of i1 is read as one integer.
  kProduct,
  kReduction,
  kLinalg,
  kWithOverflow,
  kField,  // Of one of the two above.
  kLoad,
  kStore,
  kPrefetch,
  kGroupCall,
  kItemCall,  // It is made for each item in turn.
  kUnknown,
};

Kind KindOf(const llvm::Instruction& inst);

// 1 for a scalar.
int64_t ElementCount(const llvm::Value& value);

// Whether a product of which the `live` elements are used is straight code.
bool IsUnrolled(const MatrixMultiply& call, const llvm::SmallBitVector& live);

// The operands of `inst`, less its blocks and the function that it calls.
llvm::SmallVector<llvm::Value*, 4> ValueOperands(const llvm::Instruction& inst);

// Whether this operand of lane-wise work is a scalar in its vector form too.
bool KeepsScalar(const llvm::Instruction& inst, unsigned operand);

// Whether the elements of `type` can have a lane for each item.
bool FitsLanes(const llvm::Type* type);

// Such as "a call of printf", for remarks.
std::string Describe(const llvm::Instruction& inst);

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_ANALYSIS_KIND_H_
