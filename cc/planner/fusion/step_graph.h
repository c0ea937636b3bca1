// The steps of a plan while they are being built, and what they still ask of
// the values that have not been visited.

#ifndef MATLOWER_CC_PLANNER_FUSION_STEP_GRAPH_H_
#define MATLOWER_CC_PLANNER_FUSION_STEP_GRAPH_H_

#include <optional>

#include "cc/plan/access.h"
#include "cc/plan/plan.h"
#include "cc/planner/analysis/known_elements.h"
#include "cc/planner/analysis/lowered_values.h"
#include "cc/planner/analysis/memory_effects.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/LoopInfo.h"

namespace matlower {

// A node that waits to learn where its value comes from.
struct Request {
  int step;
  int node;
};
using Requests = llvm::SmallVector<Request, 2>;

class StepGraph {
 public:
  StepGraph(const LoweredValues& values, const MemoryEffects& memory,
            const llvm::LoopInfo& loops, KnownElements& known, Plan& plan)
      : values_(values),
        memory_(memory),
        loops_(loops),
        known_(known),
        plan_(plan) {}

  const LoweredValues& values() const { return values_; }
  const MemoryEffects& memory() const { return memory_; }
  const llvm::LoopInfo& loops() const { return loops_; }
  Plan& plan() { return plan_; }
  KnownElements& known() { return known_; }

  Node& NodeOf(Request request) {
    return plan_.steps[request.step].nodes[request.node];
  }
  const llvm::Instruction& PositionOf(Request request) const {
    return *plan_.steps[request.step].position;
  }
  bool IsSmall(const llvm::Value& value) const;

  int AddMatrix(llvm::Value& value, Home home = Home::kRegisters);
  int AddStep(Step::Kind kind, llvm::Instruction& source, int result = kNone);
  Request AddNode(int step, llvm::Value* value, Role role,
                  const Access& access);
  // Adds the node that gives a step's result.
  Request AddRoot(int step, llvm::Value* value);
  // Adds a step for `inst` that writes `from` of `input` to `to` of `matrix`.
  Request AddPart(llvm::Instruction& inst, int matrix, Access to,
                  llvm::Value* input, Access from);
  // Gives `inst` a matrix for `requests` to read, and a step that writes it.
  int Materialize(llvm::Instruction& inst, llvm::ArrayRef<Request> requests,
                  Step::Kind kind = Step::Kind::kCompute);

  // Leaves `request` for its value to answer. Returns its node.
  int Ask(Request request);
  void AskWhole(int step, llvm::Value* value, bool addressable);
  Requests TakeRequests(llvm::Value& value);
  void Bind(llvm::ArrayRef<Request> requests, int matrix);
  // Answers what is asked of splats, constants and other code's vectors.
  void BindRemaining();

  // What each request would read behind `layout`, if it can see through it.
  llvm::SmallVector<std::optional<Patch>, 2> Through(
      const Rearrangement& layout, const Requests& requests);
  // Whether `request` can read the program's memory at `place`.
  bool CanReadInPlace(const Matrix& place, Request request);

 private:
  const LoweredValues& values_;
  const MemoryEffects& memory_;
  const llvm::LoopInfo& loops_;
  KnownElements& known_;
  Plan& plan_;
  llvm::MapVector<llvm::Value*, Requests> requests_;
};

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_FUSION_STEP_GRAPH_H_
