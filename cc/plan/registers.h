// Which element each lane of each register holds.

#ifndef MATLOWER_CC_PLAN_REGISTERS_H_
#define MATLOWER_CC_PLAN_REGISTERS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "cc/plan/access.h"
#include "cc/plan/plan.h"
#include "llvm/ADT/SmallVector.h"

namespace matlower {

// The elements of one register. A lane without one is padding.
using Lanes = llvm::SmallVector<std::optional<Coord>, 16>;

// The registers of a block of `shape`, column by column. With 4 lanes:
//
//   7x2:  [00 10 20 30] [40 50 60 --] [01 11 21 31] [41 51 61 --]
//   5x1:  [00 10 20 30] [40]
//   2x3, two columns to a register:  [00 10 01 11] [02 12]
std::vector<Lanes> BlockLanes(Shape shape, const Blocking& blocking);

// How many `element`s make a side of the squares that are cheap to transpose on
// every target: 128 bits' worth.
int64_t SquareSide(llvm::Type* element);

// The side of the squares that fill whole registers from memory. It is twice
// that with AVX-512, where fewer, longer loads make up for one more shuffle.
int64_t TransposedSide(llvm::Type* element, const Target& target);
bool TransposesDoubleSquares(int64_t element_bits, const Target& target);

// Whether a kernel loads its right operand in whole vectors of `lanes`, because
// a multiply can take any one lane of a register.
bool ReadsRhsInVectors(const InnerStep& inner, int lanes, const Target& target);

// With AVX-512, a matrix that has at most this many rows or columns is
// transposed by permuting whole vectors.
inline constexpr int64_t kMaxPermuted = 4;

// The size of `BlockLanes`, where padding is allowed.
int64_t RegisterCount(Shape shape, const Blocking& blocking);

// The registers that hold the sums of a block of `step`'s product.
int64_t AccumulatorCount(const Step& step);

// All of `shape` as one block, with several columns to a register where they
// fit and `target` shuffles them cheaply.
Blocking SingleBlock(Shape shape, int lanes, const Target& target);

// On a chain of products, a matrix with up to this many columns has a register
// for each.
inline constexpr int64_t kMaxChainedColumns = 3;

// Whether `value` is a phi that does so. X in a loop that does `X = X * A` may
// have one more column, since no shuffle at all is then on the chain.
bool IsCarriedByColumns(const llvm::Value& value, Shape shape);

// The registers in which a phi carries its matrix.
Blocking PhiBlocking(const Matrix& phi, const Target& target);

// Whether scattered lanes of a matrix in memory are best picked out of whole
// registers.
bool IsShuffledWhole(int64_t size, int lanes);

// Whether a matrix is small enough to be one block, and to stay in registers.
bool FitsRegisters(Shape shape, int lanes, const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_PLAN_REGISTERS_H_
