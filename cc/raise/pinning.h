// LLVM would hoist raised loads out of loops, and share them between nests. The
// values that it made of them would each need a slot for as long as those run.
// So while LLVM's passes run, each such load claims a side effect.

#ifndef MATLOWER_CC_RAISE_PINNING_H_
#define MATLOWER_CC_RAISE_PINNING_H_

namespace llvm {
class Function;
}  // namespace llvm

namespace matlower::raising {

// Pins the raised loads of `function`, or frees them again. Returns whether it
// changed any.
bool SetPinned(llvm::Function& function, bool is_pinned);

}  // namespace matlower::raising

#endif  // MATLOWER_CC_RAISE_PINNING_H_
