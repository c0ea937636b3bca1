// The cycles of one matrix instruction: for one item as the planner lowers it,
// and for a group of items that have a lane each.

#ifndef MATLOWER_CC_COST_INSTRUCTION_H_
#define MATLOWER_CC_COST_INSTRUCTION_H_

#include "cc/memory/memory_op.h"
#include "cc/target/target.h"
#include "llvm/IR/Instruction.h"

namespace matlower {

// The value whose shape decides the cost of `inst`: its result, or else the
// vector that it stores or reduces.
const llvm::Value& WorkedOn(const llvm::Instruction& inst);

// The cycles of `inst` for one item, in which `WorkedOn(inst)` has `shape`. The
// sum over an expression is the cost of its fused steps.
double CyclesAlone(llvm::Instruction& inst, Shape shape, const Target& target);

// The cycles from the operands of `inst` to its result, for one item. This is 0
// for all but floating-point arithmetic.
double LatencyAlone(const llvm::Instruction& inst, const Target& target);

// The cycles of `inst` on one register. For a product, that is one term.
double CyclesPerVector(const llvm::Instruction& inst, const Target& target);

// The cycles to move `width` items between memory and vectors that have a lane
// for each. The items lie `step` bytes apart.
double TransferCycles(const MemoryLayout& item, llvm::Type* element,
                      int64_t step, int width, const Target& target);

// What spills add to straight code of `operations` vector operations on a
// group, which has many more values than there are registers.
double GroupSpillFactor(double operations);

}  // namespace matlower

#endif  // MATLOWER_CC_COST_INSTRUCTION_H_
