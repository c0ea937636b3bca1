// Finds the products whose zeros a group skips.

#ifndef MATLOWER_CC_STACK_ANALYSIS_SPARSITY_H_
#define MATLOWER_CC_STACK_ANALYSIS_SPARSITY_H_

#include "cc/stack/analysis/needs.h"
#include "cc/stack/analysis/region.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallBitVector.h"

namespace matlower::stack {

// The operand of a product that has the larger share of known zeros.
struct Sparsity {
  bool is_lhs = false;
  // By element.
  llvm::SmallBitVector zeros;
  // Zero times infinity is NaN, so the other operand has to be tested.
  bool needs_finite = false;
  // So do the zeros, where they come from arithmetic.
  bool doubts_zeros = false;

  // The share of the multiplications that remain.
  double Density() const {
    return 1 - static_cast<double>(zeros.count()) /
                   static_cast<double>(zeros.size());
  }
};

using Sparsities = llvm::DenseMap<const llvm::Value*, Sparsity>;

// Lists only products that would otherwise be a nest of loops.
Sparsities FindSparsities(const Region& region, const Needs& needs,
                          const llvm::DominatorTree& dominators,
                          llvm::ScalarEvolution& evolution);

}  // namespace matlower::stack

#endif  // MATLOWER_CC_STACK_ANALYSIS_SPARSITY_H_
