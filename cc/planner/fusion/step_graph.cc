#include "cc/planner/fusion/step_graph.h"

#include <optional>
#include <utility>
#include <vector>

#include "cc/plan/registers.h"
#include "llvm/Analysis/VectorUtils.h"

namespace matlower {
namespace {

bool IsSplat(const llvm::Value& value) {
  return llvm::isa<llvm::UndefValue>(value) ||
         llvm::getSplatValue(&value) != nullptr;
}

}  // namespace

bool StepGraph::IsSmall(const llvm::Value& value) const {
  return FitsRegisters(values_.ShapeOf(&value),
                       plan_.target.Lanes(value.getType()->getScalarType()),
                       plan_.target);
}

int StepGraph::AddMatrix(llvm::Value& value, Home home) {
  return plan_.AddMatrix(&value, value.getType()->getScalarType(),
                         values_.ShapeOf(&value), home);
}

int StepGraph::AddStep(Step::Kind kind, llvm::Instruction& source, int result) {
  Step& step = plan_.steps.emplace_back();
  step.kind = kind;
  step.source = &source;
  step.position = llvm::isa<llvm::PHINode>(source)
                      ? &*source.getParent()->getFirstInsertionPt()
                      : &source;
  step.result = result;
  if (result != kNone) {
    step.result_access =
        Access::Whole(RowAsColumn(plan_.matrices[result].shape));
  }
  return static_cast<int>(plan_.steps.size()) - 1;
}

Request StepGraph::AddNode(int step, llvm::Value* value, Role role,
                           const Access& access) {
  std::vector<Node>& nodes = plan_.steps[step].nodes;
  Node& node = nodes.emplace_back();
  node.value = value;
  node.role = role;
  node.access = access;
  return {step, static_cast<int>(nodes.size()) - 1};
}

Request StepGraph::AddRoot(int step, llvm::Value* value) {
  return AddNode(step, value, Role::kElementWise,
                 plan_.steps[step].result_access);
}

Request StepGraph::AddPart(llvm::Instruction& inst, int matrix, Access to,
                           llvm::Value* input, Access from) {
  if (to.extent.rows == 1) {
    from = from.Transposed();
    to = to.Transposed();
  }
  const int step = AddStep(Step::Kind::kCompute, inst, matrix);
  plan_.steps[step].result_access = to;
  return AddNode(step, input, Role::kElementWise, from);
}

int StepGraph::Materialize(llvm::Instruction& inst,
                           llvm::ArrayRef<Request> requests, Step::Kind kind) {
  const int matrix = AddMatrix(inst);
  Bind(requests, matrix);
  return AddStep(kind, inst, matrix);
}

int StepGraph::Ask(Request request) {
  requests_[NodeOf(request).value].push_back(request);
  return request.node;
}

void StepGraph::AskWhole(int step, llvm::Value* value, bool addressable) {
  const Request request =
      AddNode(step, value, addressable ? Role::kAddressable : Role::kWhole,
              Access::Whole({LaneCount(value->getType()), 1}));
  if (!addressable || !IsSplat(*value)) {
    Ask(request);
    return;
  }
  const int filled = AddMatrix(*value);
  Bind(request, filled);
  Ask(AddRoot(AddStep(Step::Kind::kCompute, *plan_.steps[step].source, filled),
              value));
}

Requests StepGraph::TakeRequests(llvm::Value& value) {
  return std::exchange(requests_[&value], {});
}

void StepGraph::Bind(llvm::ArrayRef<Request> requests, int matrix) {
  for (const Request request : requests) NodeOf(request).matrix = matrix;
}

void StepGraph::BindRemaining() {
  for (auto& [value, requests] : requests_) {
    if (requests.empty()) continue;
    Bind(requests,
         AddMatrix(*value, IsSplat(*value) ? Home::kSplat : Home::kVector));
  }
}

llvm::SmallVector<std::optional<Patch>, 2> StepGraph::Through(
    const Rearrangement& layout, const Requests& requests) {
  llvm::SmallVector<std::optional<Patch>, 2> patches;
  for (const Request request : requests) {
    const Node& node = NodeOf(request);
    patches.push_back(node.IsWhole() ? std::nullopt
                                     : layout.Through(node.access));
  }
  return patches;
}

bool StepGraph::CanReadInPlace(const Matrix& place, Request request) {
  const Node& node = NodeOf(request);
  if (!place.IsDense() && (node.role == Role::kAddressable ||
                           !Unflatten(node.access, place.shape))) {
    return false;
  }
  if (node.role == Role::kAddressable &&
      place.element_bytes * 8 != place.element->getScalarSizeInBits()) {
    return false;
  }
  // A volatile store can't go through the scratch result that an overlap would
  // need.
  const int result = plan_.steps[request.step].result;
  if (result != kNone && plan_.matrices[result].is_volatile &&
      memory_.MayOverlap(place, plan_.matrices[result])) {
    return false;
  }
  return memory_.IsIntactAt(place, PositionOf(request));
}

}  // namespace matlower
