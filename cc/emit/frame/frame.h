// The homes of a plan's matrices in the function being emitted: its slots,
// constants and registers.

#ifndef MATLOWER_CC_EMIT_FRAME_FRAME_H_
#define MATLOWER_CC_EMIT_FRAME_FRAME_H_

#include <map>
#include <optional>
#include <vector>

#include "cc/emit/frame/heap.h"
#include "cc/emit/vector/shuffles.h"
#include "cc/emit/vector/view.h"
#include "cc/plan/plan.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower {

class Frame {
 public:
  // Allocates the slots at the top of the function.
  Frame(const Plan& plan, llvm::IRBuilderBase& builder);

  const Plan& plan() const { return plan_; }
  llvm::IRBuilderBase& builder() const { return builder_; }

  // Makes the slots that `step` uses available, at the builder's position.
  void BeginStep(const Step& step);

  View ViewOf(int matrix, const Access& access);
  View ViewOf(int matrix) {
    return ViewOf(matrix, Access::Whole(plan_.matrices[matrix].shape));
  }
  View ViewOf(const Node& node) { return ViewOf(node.matrix, node.access); }

  // Gives the result of `step`, which lives in registers, its value.
  void Define(const Step& step, RegisterSet value);

  // A private constant global that holds `value`.
  llvm::GlobalVariable* AddConstant(llvm::Constant* value);

  // Completes the phis, and frees the heap block on every way out.
  void Finish();

 private:
  struct PhiInput {
    llvm::PHINode* phi;
    llvm::Value* value;
    llvm::Instruction* terminator;
  };

  void AllocateSlots();
  void CreatePhis(int matrix);
  std::vector<Lanes> PhiLayout(int matrix) const;
  void DescribeMemory(int index, View& view);

  const Plan& plan_;
  llvm::IRBuilderBase& builder_;
  std::vector<llvm::AllocaInst*> static_allocas_;
  std::vector<llvm::Value*> slots_;
  std::optional<HeapBlock> heap_;
  // These are keyed by matrix. Views point into `registers_`, so it must not
  // move its values.
  std::map<int, RegisterSet> registers_;
  std::map<int, llvm::Value*> constants_;
  std::map<int, Values> phis_;
  std::vector<PhiInput> phi_inputs_;
};

}  // namespace matlower

#endif  // MATLOWER_CC_EMIT_FRAME_FRAME_H_
