// Which instructions of a function are matrix code, and the shape that each is
// planned in.

#ifndef MATLOWER_CC_PLANNER_ANALYSIS_LOWERED_VALUES_H_
#define MATLOWER_CC_PLANNER_ANALYSIS_LOWERED_VALUES_H_

#include <vector>

#include "cc/ir/matrix_ops.h"
#include "cc/shape/shape_map.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/Function.h"

namespace matlower {

// Whether `inst` is a matrix operation, or gives or takes a wide vector.
bool TouchesMatrix(const llvm::Instruction& inst);

// The understood instructions that `TouchesMatrix`, and those connected to them
// through vectors. Splats are left out: they are read as their scalar.
class LoweredValues {
 public:
  LoweredValues(llvm::Function& function, const ShapeMap& shapes);

  bool Contains(const llvm::Value* value) const {
    return members_.contains(value);
  }
  // Definitions come before their users, phis aside.
  llvm::ArrayRef<llvm::Instruction*> InOrder() const { return ordered_; }
  // The shape is never a row. It is a single column where nothing gives the
  // vector a shape.
  Shape ShapeOf(const llvm::Value* value) const;
  // Whether code that isn't lowered uses `inst`'s vector.
  bool Escapes(const llvm::Instruction& inst) const;

 private:
  void AddConnected(std::vector<llvm::Instruction*> pending);
  void DropPlainAccesses();
  void PropagateShapes(const ShapeMap& shapes);

  llvm::DenseSet<const llvm::Value*> members_;
  std::vector<llvm::Instruction*> ordered_;
  llvm::DenseMap<const llvm::Value*, Shape> shapes_;
};

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_ANALYSIS_LOWERED_VALUES_H_
