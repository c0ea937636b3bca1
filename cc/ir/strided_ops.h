// Typed views of matlower's own two operations, which name the lanes of a slice
// by strides where a shuffle would list each of them:
//
//   <M x T> @matlower.view.*(<N x T> %from, i64 offset, i64 extent, i64
//   step...) <N x T> @matlower.update.*(<N x T> %into, <M x T> %part, i64
//   offset, ...)

#ifndef MATLOWER_CC_IR_STRIDED_OPS_H_
#define MATLOWER_CC_IR_STRIDED_OPS_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "cc/ir/matrix_ops.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/Instructions.h"

namespace matlower {

inline constexpr int kMaxStridedRank = 6;

// Element (i0, i1, ...) is lane `offset + i0 * step0 + i1 * step1 + ...`.
// Elements are numbered with the first axis fastest.
struct StridedLanes {
  struct Axis {
    int64_t extent;
    int64_t step;
  };

  int64_t offset = 0;
  llvm::SmallVector<Axis, kMaxStridedRank> axes;

  // The first extent by the product of the others.
  Shape shape() const;
  // The same lanes in the same order, with as few axes as that allows. A single
  // lane has none.
  StridedLanes Merged() const;
  int64_t LaneOf(int64_t element) const;
  // The inverse of `LaneOf`, for the lanes of an update.
  std::optional<int64_t> ElementAt(int64_t lane) const;
};

// Whether `function` is a declaration with the name of a view or an update.
bool IsStridedOp(const llvm::Function& function);
// Whether `inst` calls such a function, rightly or not.
bool CallsStridedOp(const llvm::Instruction& inst);
// Says what is wrong with such a call, if anything is.
absl::Status CheckStridedOp(const llvm::CallBase& call);

// These two work with `isa` and `dyn_cast`, which accept only well-formed
// calls.

// Gives some lanes of `from`.
class MatrixView : public llvm::CallInst {
 public:
  static bool classof(const llvm::Value* value);

  llvm::Value* from() const { return getArgOperand(0); }
  StridedLanes lanes() const;
  Shape shape() const { return lanes().shape(); }
};

// Gives `into` with some of its lanes replaced by those of `part`.
class MatrixUpdate : public llvm::CallInst {
 public:
  static bool classof(const llvm::Value* value);

  llvm::Value* into() const { return getArgOperand(0); }
  llvm::Value* part() const { return getArgOperand(1); }
  StridedLanes lanes() const;
};

}  // namespace matlower

#endif  // MATLOWER_CC_IR_STRIDED_OPS_H_
