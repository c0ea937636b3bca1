// Reads lanes that are chosen at run time, with no trip through memory.
//
// A lane is named by the low bits of a real, so that a maximum across lanes
// gives the largest element and its place at once.

#ifndef MATLOWER_CC_LINALG_CODE_PERMUTE_H_
#define MATLOWER_CC_LINALG_CODE_PERMUTE_H_

#include <cstdint>

#include "cc/linalg/code/code.h"
#include "llvm/ADT/ArrayRef.h"

namespace matlower::linalg {

// Whether the target permutes a lone row of `size` elements quickly. The row
// then has at most two strips and 16 lanes.
bool CanPermute(const Code& code, int64_t size);

// A strip of reals whose low bits hold these numbers, each under 256.
Num NumberedStrip(Code& code, llvm::ArrayRef<int> numbers);

// `strip`, but with the bits of `mask` taken from `numbered`.
Num WithBitsOf(Num strip, Num numbered, int mask);

// The four bits from bit `first` on, in the first lane of `numbered`.
Index FirstLaneNumber(Num numbered, int first = 0);

// In each lane, the element of `row` that the low four bits of `numbered` name.
Num Permute(llvm::ArrayRef<Num> row, Num numbered);

// The largest element of `row`, in every lane of a strip.
Num MaxInAllLanes(llvm::ArrayRef<Num> row);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_CODE_PERMUTE_H_
