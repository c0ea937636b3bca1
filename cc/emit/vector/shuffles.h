// Rearranging the lanes of vectors that are already in registers.

#ifndef MATLOWER_CC_EMIT_VECTOR_SHUFFLES_H_
#define MATLOWER_CC_EMIT_VECTOR_SHUFFLES_H_

#include <cstdint>
#include <utility>

#include "cc/emit/vector/loops.h"
#include "cc/plan/registers.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower {

// A lane of a vector, or padding if `vector` is null.
struct LaneRef {
  llvm::Value* vector = nullptr;
  int lane = 0;
};

// A vector of `lanes`, of which at least one is not padding. Padding gets a
// copy of another lane, never poison.
llvm::Value* Gather(llvm::IRBuilderBase& builder,
                    llvm::ArrayRef<LaneRef> lanes);

// As Gather, for a CPU that picks any lanes of two registers in one
// instruction. Each source after the second takes one more.
llvm::Value* Permute(llvm::IRBuilderBase& builder,
                     llvm::ArrayRef<LaneRef> lanes);

// How many vectors `Gather` would draw on.
size_t CountSources(llvm::ArrayRef<LaneRef> lanes);

llvm::Value* Subvector(llvm::IRBuilderBase& builder, llvm::Value* vector,
                       int start, int count);

// `vector` with `filler` in the lanes that are padding.
llvm::Value* FillPadding(llvm::IRBuilderBase& builder, llvm::Value* vector,
                         const Lanes& lanes, llvm::Constant* filler);
llvm::Value* ZeroPadding(llvm::IRBuilderBase& builder, llvm::Value* vector,
                         const Lanes& lanes);

// Interleaves the low or the high halves of each `side` lanes of `a` and `b`.
llvm::Value* Unpack(llvm::IRBuilderBase& builder, llvm::Value* a,
                    llvm::Value* b, int side, bool high);

// Transposes each square of `vectors.size()` lanes, a power of two, in place.
// Squares of 128 bits take one unpack instruction per vector and round.
void TransposeSquares(llvm::IRBuilderBase& builder, Values& vectors);

// Each half of `vectors` is a row of squares. Afterwards, the first half has
// the even squares of both rows, and the second half the odd ones.
void SeparateSquares(llvm::IRBuilderBase& builder, Values& vectors);

// A matrix held in SSA vectors.
class RegisterSet {
 public:
  RegisterSet() = default;
  // All in one vector, in order.
  explicit RegisterSet(llvm::Value* whole) : vectors_{whole} {}
  RegisterSet(Values vectors, llvm::ArrayRef<Lanes> layout, int64_t rows);

  LaneRef Find(int64_t lane) const;
  void Insert(llvm::IRBuilderBase& builder, int64_t lane, llvm::Value* scalar);

 private:
  Values vectors_;
  // The matrix's lane -> the vector and its lane. Empty for a whole vector.
  llvm::DenseMap<int64_t, std::pair<int, int>> places_;
};

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_VECTOR_SHUFFLES_H_
