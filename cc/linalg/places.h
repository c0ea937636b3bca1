// Where in the program's memory an operation can read and write directly.

#ifndef MATLOWER_CC_LINALG_PLACES_H_
#define MATLOWER_CC_LINALG_PLACES_H_

#include <cstdint>
#include <optional>

#include "cc/ir/linalg_ops.h"
#include "cc/memory/clobbers.h"
#include "llvm/IR/Metadata.h"
#include "llvm/IR/ValueHandle.h"

namespace matlower::linalg {

struct Place {
  // The load or the store.
  llvm::Instruction* access = nullptr;
  // A result of another operation may yet replace what it depends on.
  llvm::WeakTrackingVH pointer;
  bool by_rows = false;
  // Between rows or columns, in elements.
  int64_t stride = 0;
  llvm::Align align;
  llvm::AAMDNodes alias_tags = llvm::AAMDNodes();
};

// The memory that operand `index` was loaded from, if nothing can have changed
// it by the time of `call`.
std::optional<Place> FindSource(const LinalgCall& call, unsigned index,
                                const WriterIndex& writers,
                                llvm::AAResults& aliases);

// The memory that result `index` is stored to, if nothing else reads it.
std::optional<Place> FindDestination(LinalgCall& call, unsigned index);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_PLACES_H_
