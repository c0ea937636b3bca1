// An accessor that checks its index leaves a way out of the loop, which LLVM
// closes only as it unrolls the loop.

#ifndef MATLOWER_CC_RAISE_BOUNDS_CHECKS_H_
#define MATLOWER_CC_RAISE_BOUNDS_CHECKS_H_

namespace llvm {
class Loop;
class ScalarEvolution;
}  // namespace llvm

namespace matlower::raising {

// If `root` has several exits, replaces its comparisons that give one answer in
// all trips. Returns whether there are branches to fold, after which no
// analysis of the function is valid.
bool SettleBoundsChecks(const llvm::Loop& root,
                        llvm::ScalarEvolution& evolution);

}  // namespace matlower::raising

#endif  // MATLOWER_CC_RAISE_BOUNDS_CHECKS_H_
