// Shapes and plans as JSON, which the package turns into its own classes. Being
// plain data, they point into no module.

#ifndef MATLOWER_PYTHON_BINDINGS_RECORDS_H_
#define MATLOWER_PYTHON_BINDINGS_RECORDS_H_

#include "absl/status/statusor.h"
#include "cc/jit/compiler.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/JSON.h"

namespace matlower::python {

// For each defined function, its "name", its "reshapes", and operands first,
// the "values" that have a shape or are vectors connected to one that has:
//
//   {"name", "kind", "line", "operands": [index, ...], "intrinsic"}
//
// with, if it has a shape, "rows", "cols", "reason", "round", "direction" and
// the index of its "source". A name is empty for an instruction with no result.
llvm::json::Array DescribeShapes(llvm::Module& module, bool row_major);

// Gives each plan's record, with its printout as "text". If it `prepares`, it
// first runs the stages that come before planning.
absl::StatusOr<llvm::json::Array> DescribePlans(llvm::Module& module,
                                                const Settings& settings,
                                                bool prepares);

}  // namespace matlower::python

#endif  // MATLOWER_PYTHON_BINDINGS_RECORDS_H_
