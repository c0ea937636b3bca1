// Finds the local arrays of which each trip of a loop could have its own copy.

#ifndef MATLOWER_CC_STACK_ANALYSIS_LOCALS_H_
#define MATLOWER_CC_STACK_ANALYSIS_LOCALS_H_

#include <cstdint>
#include <vector>

#include "cc/stack/analysis/region.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/Instructions.h"

namespace matlower::stack {

struct Local {
  llvm::AllocaInst* memory = nullptr;
  int64_t bytes = 0;
  // The type of all that is loaded and stored there. The copies are then
  // interleaved element by element. If this is null, they follow each other.
  llvm::Type* element = nullptr;
  // The addresses that are computed from `memory`, each after its base.
  std::vector<llvm::Instruction*> addresses;
  std::vector<llvm::Instruction*> accesses;
};

class Locals {
 public:
  Locals() = default;
  // A local counts if only the loop uses it, and each trip starts its lifetime.
  Locals(const Region& region, const llvm::DominatorTree& dominators);

  llvm::ArrayRef<Local> all() const { return locals_; }
  // The local that `pointer` points into, or null.
  const Local* Find(const llvm::Value* pointer) const;

 private:
  std::vector<Local> locals_;
  llvm::DenseMap<const llvm::Value*, size_t> owners_;
};

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_ANALYSIS_LOCALS_H_
