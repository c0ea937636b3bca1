// Recognises a loop that does the same matrix work on each item of some arrays.

#ifndef MATLOWER_CC_STACK_STACK_LOOP_H_
#define MATLOWER_CC_STACK_STACK_LOOP_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "cc/ir/matrix_ops.h"
#include "cc/memory/memory_op.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallBitVector.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"

namespace matlower {

// A function with this attribute promises that a counted loop could start any
// of its trips, even one after a trip that leaves early.
inline constexpr char kWholeStacksAttribute[] = "matlower-whole-stacks";

// A load, store or prefetch whose address moves by `step` bytes each trip.
struct Stream {
  llvm::Instruction* inst = nullptr;
  const llvm::SCEV* start = nullptr;
  int64_t step = 0;
  // The rest is not for a prefetch.
  llvm::Type* element = nullptr;
  // The layout is one column, unless there are gaps.
  MemoryLayout layout;
  llvm::Align align;

  bool is_prefetch() const { return element == nullptr; }
  bool is_store() const { return !is_prefetch() && inst->mayWriteToMemory(); }
  bool HasNoGaps() const {
    return layout.IsDense() && step == layout.SpanBytes();
  }
};

struct StackLoop {
  llvm::Loop* loop = nullptr;
  // How many trips run to their end, unless one leaves early.
  const llvm::SCEV* whole_trips = nullptr;
  // Every phi of the loop, with its step.
  std::vector<std::pair<llvm::PHINode*, int64_t>> counters;
  // In order: the stores, prefetches and early exits, and what they need.
  std::vector<llvm::Instruction*> body;
  // Which elements of each of those are needed. A scalar has one.
  llvm::DenseMap<const llvm::Value*, llvm::SmallBitVector> live;
  std::vector<Stream> streams;
  // Pairs of `streams`, a store first, that must be told apart at run time.
  std::vector<std::pair<int, int>> may_overlap;

  const Stream* StreamOf(const llvm::Instruction& inst) const;
};

// 1 for a scalar.
int64_t ElementCount(const llvm::Value& value);

// The operands of `inst`, less the function that it calls.
llvm::User::const_op_range ValueOperands(const llvm::Instruction& inst);

// Whether `operand` of lane-wise work is a scalar in its vector form too.
bool KeepsScalar(const llvm::Use& operand);

// Fails unless the trips of `loop`, a MatrixLoop, can run side by side.
std::optional<StackLoop> MatchStackLoop(llvm::Loop& loop,
                                        llvm::ScalarEvolution& evolution,
                                        llvm::AAResults& aliases);

}  // namespace matlower

#endif  // MATLOWER_CC_STACK_STACK_LOOP_H_
