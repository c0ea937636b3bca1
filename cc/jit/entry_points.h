// Makes each function of a module callable without knowing its C type.

#ifndef MATLOWER_CC_JIT_ENTRY_POINTS_H_
#define MATLOWER_CC_JIT_ENTRY_POINTS_H_

#include "llvm/IR/Module.h"
#include "llvm/Support/JSON.h"

namespace matlower {

// `slots` has one pointer for each parameter, then one for the result. That of
// a pointer parameter is the argument itself; the others point at the value.
using EntryPoint = void (*)(void* const* slots);

// Gives each named function an `EntryPoint`, and returns an object that maps
// the function's name to its signature:
//
//   {"entry": symbol, "result": value or null, "parameters": [value, ...]}
//
// A value has a "type", the element's "scalar" type and "lanes" (0 for a
// scalar). A parameter has a "name"; a pointer also "noalias", and the fields
// of its `Footprint`.
//
// Callers' arrays are aligned to their elements only, so larger alignments are
// dropped from accesses to memory that the module does not itself allocate.
llvm::json::Object AddEntryPoints(llvm::Module& module);

}  // namespace matlower

#endif  // MATLOWER_CC_JIT_ENTRY_POINTS_H_
