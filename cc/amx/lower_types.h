// The stage matlower-amx-types.

#ifndef MATLOWER_CC_AMX_LOWER_TYPES_H_
#define MATLOWER_CC_AMX_LOWER_TYPES_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "llvm/IR/Function.h"

namespace matlower {

// What happens to a function's tiles after this stage.
enum class TileBackEnd : uint8_t {
  // Presumably LLVM's optimising back end, with this stage run again first if
  // other passes come between.
  kPresumed,
  // LLVM's optimising back end, next.
  kOptimizing,
  // Anything: -O0, more passes, or link-time optimisation.
  kUnknown,
};

// Whether `fn` has an x86_amx value.
bool HasTileValues(const llvm::Function& fn);

// Removes every cast, load, store and select of x86_amx (lower_casts.h). Then,
// unless LLVM's tile allocator is sure to cope with what is left, assigns tile
// registers as well (assign_registers.h).
//
// Returns whether `fn` changed, or an error for a constant shape that no tile
// can have. After an error, `fn` has the meaning it had.
absl::StatusOr<bool> LowerTileTypes(llvm::Function& fn, TileBackEnd back_end);

}  // namespace matlower

#endif  // MATLOWER_CC_AMX_LOWER_TYPES_H_
