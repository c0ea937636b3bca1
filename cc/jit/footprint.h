// What a function does to the memory behind each of its pointer parameters.

#ifndef MATLOWER_CC_JIT_FOOTPRINT_H_
#define MATLOWER_CC_JIT_FOOTPRINT_H_

#include <cstdint>
#include <vector>

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Argument.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Type.h"

namespace matlower {

// A matrix access whose stride is another parameter. It ends at byte
// `first_column_end + stride * bytes_per_stride`.
struct StridedAccess {
  unsigned stride_parameter = 0;
  int64_t rows = 0;
  int64_t first_column_end = 0;
  int64_t bytes_per_stride = 0;
};

// Accesses under a condition count as made. Those at offsets that depend on
// data add their type and whether they write, but no bytes.
struct Footprint {
  // The bytes [begin, end) from the pointer hold every access at a constant
  // offset, or at a constant step in loops of constant length.
  int64_t begin = 0;
  int64_t end = 0;
  std::vector<StridedAccess> strided;
  llvm::SmallSetVector<llvm::Type*, 2> element_types;
  // This is also true if the pointer goes where it cannot be followed.
  bool writes = false;
  // No access is known only at run time, so those bytes are all that it needs.
  bool is_complete = true;
};

using Footprints = llvm::DenseMap<const llvm::Argument*, Footprint>;

// Finds the footprint of each pointer parameter of each defined function,
// following calls. It first moves variables into registers, as unoptimised IR
// keeps its parameters in memory: `module` changes, but not its meaning.
Footprints FindFootprints(llvm::Module& module);

}  // namespace matlower

#endif  // MATLOWER_CC_JIT_FOOTPRINT_H_
