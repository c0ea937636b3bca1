// The one walk that asks whether memory is unchanged since some earlier point.
//
// LLVM's MemorySSA would have to be built for each stage and kept up to date
// through its rewrites, and it takes every tile instruction to write memory.

#ifndef MATLOWER_CC_MEMORY_CLOBBERS_H_
#define MATLOWER_CC_MEMORY_CLOBBERS_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Analysis/MemoryLocation.h"
#include "llvm/IR/Function.h"

namespace llvm {
class AAResults;
}  // namespace llvm

namespace matlower {

// In these two, `aliases` may be null. Only distinct variables and restrict
// parameters are then known to be apart.
bool MayOverlap(const llvm::MemoryLocation& a, const llvm::MemoryLocation& b,
                llvm::AAResults* aliases);
// A setjmp clobbers everything, since any later code may run before it returns.
bool MayClobber(const llvm::Instruction& inst,
                const llvm::MemoryLocation& place, llvm::AAResults* aliases);

// Lists the instructions that may write memory, so that a walk can skip the
// others. It is valid until the function changes.
class WriterIndex {
 public:
  explicit WriterIndex(const llvm::Function& function);

  // The last writer in `block` that comes before `end`, or null. A null `end`
  // is the end of the block.
  const llvm::Instruction* LastBefore(const llvm::BasicBlock& block,
                                      const llvm::Instruction* end) const;

 private:
  llvm::DenseMap<const llvm::BasicBlock*, std::vector<const llvm::Instruction*>>
      writers_;
};

// Walks every path backwards from a point, until each finds where a value was
// put in memory or read from it.
class BackwardWalk {
 public:
  enum class Verdict : uint8_t { kGoOn, kFound, kClobbered };
  using Visitor = llvm::function_ref<Verdict(const llvm::Instruction&)>;

  // The walks of this object together visit at most `budget` instructions and
  // blocks, which keeps a stage's time linear. With an `index`, they visit only
  // the writers and the value's own definition.
  explicit BackwardWalk(int64_t budget, const WriterIndex* index = nullptr)
      : budget_(budget), index_(index) {}

  // Whether `visit` finds `value` on every path that leads to `point`. Code
  // that an earlier walk has passed for the same value is not visited again, so
  // once a walk has failed, the object is of no more use.
  bool FindsBefore(const llvm::Value& value, const llvm::Instruction& point,
                   Visitor visit) {
    return Finds(value, *point.getParent(), &point, visit);
  }
  // Asks the same of the end of `block`, where a phi takes its input.
  bool FindsAtEndOf(const llvm::Value& value, const llvm::BasicBlock& block,
                    Visitor visit) {
    return Finds(value, block, nullptr, visit);
  }

  int64_t budget() const { return budget_; }

 private:
  bool Finds(const llvm::Value& value, const llvm::BasicBlock& block,
             const llvm::Instruction* end, Visitor visit);
  Verdict ScanBlock(const llvm::Value& value, const llvm::BasicBlock& block,
                    const llvm::Instruction* end, Visitor visit);
  const llvm::Instruction* Previous(const llvm::Value& value,
                                    const llvm::BasicBlock& block,
                                    const llvm::Instruction* end) const;

  int64_t budget_;
  const WriterIndex* index_;
  // Each value with the instructions, and the ends of blocks, that are passed.
  llvm::SmallDenseSet<std::pair<const llvm::Value*, const llvm::Value*>, 16>
      passed_;
};

// Whether no instruction between `from` and `to`, which it dominates, is
// `clobbers`. It is false if the walk runs out of budget.
bool NoneBetween(const llvm::Instruction& from, const llvm::Instruction& to,
                 BackwardWalk walk,
                 llvm::function_ref<bool(const llvm::Instruction&)> clobbers);

}  // namespace matlower

#endif  // MATLOWER_CC_MEMORY_CLOBBERS_H_
