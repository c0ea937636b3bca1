// The stage matlower-amx-emulate.

#ifndef MATLOWER_CC_AMX_EMULATE_H_
#define MATLOWER_CC_AMX_EMULATE_H_

#include "absl/status/statusor.h"
#include "cc/target/tiles.h"
#include "llvm/IR/Function.h"

namespace matlower {

// The thread-local variable that stands for the named registers: their
// configuration, and then the tiles. It starts as zeros, aligned to 64 bytes.
inline constexpr llvm::StringLiteral kEmulatedTileState = "matlower.amx.state";
inline constexpr int kEmulatedTileStateBytes =
    kTileConfigBytes + kTileRegisters * kTileBytes;

// Whether EmulateTiles would change `fn`.
bool NeedsTileEmulation(const llvm::Function& fn);

// Replaces every tile intrinsic in `fn` with IR that runs on any CPU.
//
// x86_amx values become stack slots. Named tile registers and their
// configuration become one thread-local variable, shared by all emulated
// modules of a program. A request to Linux for permission to use tiles is
// reported as granted, also when it is read back, and generated tile kernels
// lose their vector fallback.
//
// Products become calls to internal functions, added at the end of the module,
// which hold column-major llvm.matrix IR for the later stages to lower.
//
// Returns whether `fn` changed; errors are those of LowerTileCasts, and
// InvalidArgument for a register that does not exist or is named twice.
absl::StatusOr<bool> EmulateTiles(llvm::Function& fn);

}  // namespace matlower

#endif  // MATLOWER_CC_AMX_EMULATE_H_
