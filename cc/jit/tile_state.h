#ifndef MATLOWER_CC_JIT_TILE_STATE_H_
#define MATLOWER_CC_JIT_TILE_STATE_H_

namespace llvm {
class Module;
}  // namespace llvm

namespace matlower {

// Loaded code can't have thread-local variables, so emulated tile registers use
// one of this library's. That ties `module` to this process.
void LendTileState(llvm::Module& module);

}  // namespace matlower

#endif  // MATLOWER_CC_JIT_TILE_STATE_H_
