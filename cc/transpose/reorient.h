// Makes instructions compute the transpose of their result.

#ifndef MATLOWER_CC_TRANSPOSE_REORIENT_H_
#define MATLOWER_CC_TRANSPOSE_REORIENT_H_

#include <optional>
#include <utility>
#include <vector>

#include "cc/ir/matrix_ops.h"
#include "llvm/ADT/DenseMap.h"

namespace llvm {
class LoopInfo;
}  // namespace llvm

namespace matlower {

struct Orientations {
  // Any shape of the right size gives right results; fitting ones make the
  // transposes cancel.
  llvm::DenseMap<const llvm::Value*, Shape> shapes;
  // Each has a shape and satisfies `CanReorient`.
  std::vector<llvm::Instruction*> reoriented;

  std::optional<Shape> ShapeOf(const llvm::Value* value) const;
  // The shape with which `use` is transposed if its user is reoriented, if it
  // is.
  std::optional<Shape> OperandShape(const llvm::Use& use) const;
  // The lane that a reoriented `shuffle` reads in place of `lane`.
  int ReorientedMaskElement(const llvm::ShuffleVectorInst& shuffle,
                            int lane) const;
};

// Products, lane-wise operations, shuffles and most phis can be reoriented.
bool CanReorient(const llvm::Instruction& inst);

// Rewrites each chosen `op(a, b)` to `transpose(op'(transpose(a),
// transpose(b)))` in place, which keeps its flags and location. Transposes
// that meet are left for `FoldTransposes`.
void Reorient(const Orientations& plan, const llvm::LoopInfo& loops);

}  // namespace matlower

#endif  // MATLOWER_CC_TRANSPOSE_REORIENT_H_
