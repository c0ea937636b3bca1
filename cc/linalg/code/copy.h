// Moves a matrix between homes, layouts and widths.

#ifndef MATLOWER_CC_LINALG_CODE_COPY_H_
#define MATLOWER_CC_LINALG_CODE_COPY_H_

#include <cstdint>

#include "cc/linalg/code/matrix.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace matlower::linalg {

// The strips that a pass visits: all, or those with an element in a triangle.
enum class Part : uint8_t { kAll, kUpper, kLower };

// Gets a row, a strip's first column and the strip, and gives what to store.
using StripMap = llvm::function_ref<Num(Index, Index, Num)>;

// `from` and `to` have one shape and share no element. Padding becomes zero.
// With a `part` or a `map`, the strips are those of `to`, which is not
// transposed.
void Copy(const Matrix& from, const Matrix& to, Part part = Part::kAll,
          StripMap map = nullptr);

// Visits a row and a first column for each strip of `matrix`.
void ForEachStrip(const Matrix& matrix,
                  llvm::function_ref<void(Index, Index)> visit);

// Replaces each strip of `matrix` by what `map` makes of it.
void Update(const Matrix& matrix, StripMap map);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_CODE_COPY_H_
