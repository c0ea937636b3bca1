// The sizes of AMX's tile registers, and the form of their configuration.

#ifndef MATLOWER_CC_TARGET_TILES_H_
#define MATLOWER_CC_TARGET_TILES_H_

#include <array>
#include <cstdint>

#include "llvm/ADT/StringRef.h"

namespace matlower {

inline constexpr int kTileRegisters = 8;
inline constexpr int kTileRows = 16;
inline constexpr int kTileRowBytes = 64;
inline constexpr int kTileBytes = kTileRows * kTileRowBytes;

// The block that ldtilecfg reads: a palette byte, then an i16 width and an i8
// row count for each register.
inline constexpr int kTileConfigBytes = 64;
inline constexpr int kTileConfigWidths = 16;
inline constexpr int kTileConfigRows = 48;

// The arguments of the syscall that asks Linux for permission to use tiles:
// SYS_arch_prctl, ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA.
inline constexpr std::array<uint64_t, 3> kTileRequest = {158, 0x1023, 18};

// The function that generated code calls to choose between a tile kernel and
// its vector fallback.
inline constexpr llvm::StringLiteral kTilesAreFree = "matlower.tiles_are_free";

// Marks a function that names tile registers, but neither takes tile state
// from its caller nor leaves any to it or to its callees.
inline constexpr llvm::StringLiteral kPrivateTiles = "matlower-private-tiles";

}  // namespace matlower

#endif  // MATLOWER_CC_TARGET_TILES_H_
