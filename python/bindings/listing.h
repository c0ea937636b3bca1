// IR as the explorer shows it: each line tied to the operation it came from.

#ifndef MATLOWER_PYTHON_BINDINGS_LISTING_H_
#define MATLOWER_PYTHON_BINDINGS_LISTING_H_

#include "llvm/IR/Module.h"
#include "llvm/Support/JSON.h"

namespace matlower::python {

// Replaces each function's debug information with a location for each
// instruction whose line is its number, from `first`, which all later stages
// and the back end keep. Names values after their variables, or else after
// their slots, so that they don't renumber. Returns where the instructions came
// from:
//
//   {"files": [{"path", "md5"}, ...],
//    "locations": [[file, line, its function's line, inlined at or null], ...],
//    "operations": [location or null, ...]}
llvm::json::Object NumberOperations(llvm::Module& module, unsigned first);

// Lists each defined function, and strips the module's debug information:
//
//   [{"name", "source_name", "lines": [[text, operation or 0], ...],
//     "instructions", "matrix_operations", "multiplies", "loads", "stores",
//     "stack_bytes", "relevant"}, ...]
//
// A function is relevant if it has a matrix operation, wide vector or tile.
llvm::json::Array ListFunctions(llvm::Module& module);

}  // namespace matlower::python

#endif  // MATLOWER_PYTHON_BINDINGS_LISTING_H_
