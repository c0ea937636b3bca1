// Writes the statements of a nest as matrix operations.

#ifndef MATLOWER_CC_RAISE_STATEMENTS_H_
#define MATLOWER_CC_RAISE_STATEMENTS_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "cc/raise/nest.h"
#include "cc/raise/tensor.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower::raising {

// What the statements start from, as values that are computed ahead of them.
struct Inputs {
  // These two are for each access: its address in the first trip, and its tags.
  std::vector<llvm::Value*> pointers;
  std::vector<llvm::AAMDNodes> tags;
  // For each term that is a scalar or an index, its value in the first trip.
  std::vector<llvm::Value*> scalars;
};

// Some consecutive trips of the outermost loop. `first` is an i64.
struct Band {
  llvm::Value* first;
  int64_t trips;
};

// The order in which a value that is handed on lies.
Order OrderOf(DimSet dims);

// Emits all statements for `band`. Returns the nest's results, as scalars, or
// else the vectors that it hands on. It fails, for any band, where an access is
// not a matrix. What it has emitted is then of no use.
absl::StatusOr<std::vector<llvm::Value*>> EmitStatements(
    llvm::IRBuilderBase& builder, const Nest& nest, const Inputs& inputs,
    Band band);

}  // namespace matlower::raising

#endif  // MATLOWER_CC_RAISE_STATEMENTS_H_
