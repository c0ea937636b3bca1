// Emits an operation for a group of items side by side, one in each lane.
//
// An item's bits depend on neither its lane, nor the width, nor the other
// items, whatever those hold. They may differ from those of the lone form.

#ifndef MATLOWER_CC_LINALG_GROUP_H_
#define MATLOWER_CC_LINALG_GROUP_H_

#include <memory>

#include "cc/ir/linalg_ops.h"
#include "cc/target/target.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/IRBuilder.h"

namespace llvm {
class DominatorTree;
class LoopInfo;
}  // namespace llvm

namespace matlower {

// An operand or a result, for all the items. Its elements come in the order of
// the lanes of one item's value, and each is a vector with a lane for each
// item. A scalar has one element, and those of pivots hold i32.
struct LaneMatrix {
  // Either this is set, and holds the elements with no gaps between them,
  llvm::Value* memory = nullptr;
  llvm::Align align;
  // or these are. They suit up to about a hundred elements.
  llvm::SmallVector<llvm::Value*, 16> elements;
};

// One of these serves the operations of one function. They share their scratch
// memory, which is on the stack, and their factorisations as the lone form
// does.
class GroupLinalg {
 public:
  // The analyses are read only here. `is_grouped` says which calls `Emit` will
  // get. Those must have no users but `extractvalue`s: see SplitIntoFields.
  GroupLinalg(llvm::Function& function, const Target& target,
              const llvm::DominatorTree& dominators,
              const llvm::LoopInfo& loops,
              llvm::function_ref<bool(const LinalgCall&)> is_grouped);
  ~GroupLinalg();

  // A cholesky_solve that shares a cholesky's work does not read its factor,
  // which is then not computed for its sake.
  bool Reads(const LinalgCall& call, unsigned operand) const;
  bool Gives(const LinalgCall& call, unsigned result) const;

  // Emits `call` for `width` items, a power of two from 2 on: see
  // BestGroupWidth. Returns the status, as <width x i32>.
  //
  // `active` is a <width x i1>, or null for all lanes. The other lanes may hold
  // anything but poison. They cost no iterations, and their results are
  // meaningless, but are written.
  //
  // There is an entry for each operand and result, and those that are not read
  // or given are ignored. A result goes to its `memory` if that is set, which
  // may be an operand's, and otherwise to its `elements`.
  //
  // The code has branches and loops. `builder` may stand at the end of an open
  // block. Otherwise it stays before its instruction, in the same BasicBlock
  // object. Where one call dominates another, so must its code, with the same
  // width and at least the same active lanes.
  llvm::Value* Emit(llvm::IRBuilderBase& builder, const LinalgCall& call,
                    int width, llvm::Value* active,
                    llvm::ArrayRef<LaneMatrix> operands,
                    llvm::MutableArrayRef<LaneMatrix> results);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace matlower

#endif  // MATLOWER_CC_LINALG_GROUP_H_
