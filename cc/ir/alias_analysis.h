// The alias analysis that the stages use.

#ifndef MATLOWER_CC_IR_ALIAS_ANALYSIS_H_
#define MATLOWER_CC_IR_ALIAS_ANALYSIS_H_

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/BasicAliasAnalysis.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ScopedNoAliasAA.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TypeBasedAliasAnalysis.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"

namespace matlower {

// ScalarEvolution weighs every branch that leads to a loop against the others,
// which takes minutes behind some thousands of them. So it is asked only about
// blocks that pass this test.
inline bool SuitsScalarEvolution(const llvm::BasicBlock& block,
                                 const llvm::DominatorTree& dominators) {
  constexpr unsigned kMaxDominators = 128;
  return dominators.getNode(&block)->getLevel() <= kMaxDominators;
}

// Built here rather than taken from a pass manager, so that every front lowers
// the same IR in the same way. Valid until the function's blocks change.
class LocalAliasAnalysis {
 public:
  explicit LocalAliasAnalysis(llvm::Function& function)
      : library_impl_(function.getParent()->getTargetTriple()),
        library_(library_impl_, &function),
        assumptions_(function),
        dominators_(function),
        basic_(function.getDataLayout(), function, library_, assumptions_,
               &dominators_),
        type_based_(function.hasFnAttribute(llvm::Attribute::SanitizeType)),
        results_(library_) {
    results_.addAAResult(basic_);
    results_.addAAResult(scoped_);
    results_.addAAResult(type_based_);
  }

  llvm::AAResults& results() { return results_; }

  // The result refers to this object and to `loops`.
  llvm::ScalarEvolution MakeScalarEvolution(llvm::Function& function,
                                            llvm::LoopInfo& loops) {
    return {function, library_, assumptions_, dominators_, loops};
  }
  llvm::DominatorTree& dominators() { return dominators_; }

 private:
  llvm::TargetLibraryInfoImpl library_impl_;
  llvm::TargetLibraryInfo library_;
  llvm::AssumptionCache assumptions_;
  llvm::DominatorTree dominators_;
  llvm::BasicAAResult basic_;
  llvm::ScopedNoAliasAAResult scoped_;
  llvm::TypeBasedAAResult type_based_;
  llvm::AAResults results_;
};

}  // namespace matlower

#endif  // MATLOWER_CC_IR_ALIAS_ANALYSIS_H_
