// Puts the raised statements of a nest in the place of its loops.

#ifndef MATLOWER_CC_RAISE_REWRITE_H_
#define MATLOWER_CC_RAISE_REWRITE_H_

#include <cstdint>
#include <vector>

#include "cc/raise/dependences.h"
#include "cc/raise/nest.h"

namespace llvm {
class DominatorTree;
class IRBuilderBase;
}  // namespace llvm

namespace matlower::raising {

// Loops and calls with this property stay as they are. They run where a test
// ahead of their raised form has failed.
inline constexpr const char* kKeptLoop = "matlower.raise.disable";

// Whether all that the statements start from can be computed ahead of the nest.
bool CanRewrite(const Nest& nest, llvm::ScalarEvolution& evolution);

// The statements do `band` trips of the outermost loop at once. The loops stay
// behind a run-time test if one is needed, and are otherwise left unreachable.
// No analysis of the function is valid afterwards.
void Rewrite(const Nest& nest, const Dependences& dependences, int64_t band,
             const NestAnalyses& analyses, llvm::DominatorTree& dominators);

// Declares a scope for each array, and returns the tags that tell each apart
// from the others, unless both are only read.
std::vector<llvm::AAMDNodes> DeclareApart(llvm::IRBuilderBase& builder,
                                          llvm::ArrayRef<bool> is_written);

}  // namespace matlower::raising

#endif  // MATLOWER_CC_RAISE_REWRITE_H_
