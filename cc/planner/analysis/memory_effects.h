// Questions about the program's own memory: whether a loaded matrix is still
// where it was loaded from, and whether two matrices may overlap.

#ifndef MATLOWER_CC_PLANNER_ANALYSIS_MEMORY_EFFECTS_H_
#define MATLOWER_CC_PLANNER_ANALYSIS_MEMORY_EFFECTS_H_

#include "cc/memory/clobbers.h"
#include "cc/plan/plan.h"
#include "llvm/ADT/DenseSet.h"

namespace llvm {
class AAResults;
}  // namespace llvm

namespace matlower {

class MemoryEffects {
 public:
  // `aliases` may be null.
  MemoryEffects(llvm::Function& function, llvm::AAResults* aliases);

  // Whether nothing can write `loaded`'s memory between its load or store and
  // `reader`, which that dominates. The search is bounded, and gives up with
  // false.
  bool IsIntactAt(const Matrix& loaded, const llvm::Instruction& reader) const;

  // Whether the function evidently writes the object that `loaded` lies in.
  // Only a hint: it sees through no aliasing.
  bool IsWritten(const Matrix& loaded) const;

  // Both matrices must live in place.
  bool MayOverlap(const Matrix& a, const Matrix& b) const;

 private:
  llvm::AAResults* aliases_;
  llvm::DenseSet<const llvm::Value*> written_objects_;
  WriterIndex writers_;
};

// Adds the memory that a plain or matrix load or store accesses to `plan`, and
// returns its index. `shape` is the shape to give a plain access.
int AddPlace(Plan& plan, llvm::Instruction& access, Shape shape);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_ANALYSIS_MEMORY_EFFECTS_H_
