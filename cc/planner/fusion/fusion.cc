#include "cc/planner/fusion/fusion.h"

#include <utility>

#include "cc/ir/multiply_add.h"
#include "cc/ir/strided_ops.h"
#include "cc/planner/fusion/assembly.h"
#include "cc/planner/fusion/fuse_computations.h"
#include "cc/planner/fusion/fuse_views.h"
#include "cc/planner/fusion/step_graph.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallPtrSet.h"

namespace matlower {
namespace {

// For each phi, the matrix that its predecessors write.
using PhiInputs = llvm::DenseMap<const llvm::Value*, int>;

int AddPhiInputs(StepGraph& graph, llvm::PHINode& phi) {
  const int input = graph.AddMatrix(phi);
  graph.plan().matrices[input].is_phi_input = true;
  llvm::SmallPtrSet<llvm::BasicBlock*, 4> seen;
  for (llvm::Use& incoming : phi.incoming_values()) {
    llvm::BasicBlock* from = phi.getIncomingBlock(incoming);
    if (!seen.insert(from).second) continue;
    const int step = graph.AddStep(Step::Kind::kCompute, phi, input);
    graph.plan().steps[step].position = from->getTerminator();
    graph.Ask(graph.AddRoot(step, incoming));
  }
  return input;
}

// Stores, and whatever gives a scalar.
void VisitSink(StepGraph& graph, llvm::Instruction& inst) {
  if (IsReduction(inst)) {
    auto& call = llvm::cast<llvm::CallInst>(inst);
    llvm::Value* vector = call.getArgOperand(call.arg_size() - 1);
    return graph.AskWhole(graph.AddStep(Step::Kind::kReduce, inst), vector,
                          IsWide(vector->getType()));
  }
  llvm::Value* vector = inst.getOperand(0);
  if (llvm::isa<llvm::ExtractElementInst>(inst)) {
    const int step = graph.AddStep(Step::Kind::kExtract, inst);
    if (!llvm::isa<llvm::ConstantInt>(inst.getOperand(1))) {
      return graph.AskWhole(step, vector, /*addressable=*/true);
    }
    graph.Ask(graph.AddNode(step, vector, Role::kLanes,
                            Access::Of({1, 1}, ConstantLane(inst), 0, 0)));
    return;
  }
  const int place =
      AddPlace(graph.plan(), inst, graph.values().ShapeOf(vector));
  graph.Ask(
      graph.AddRoot(graph.AddStep(Step::Kind::kCompute, inst, place), vector));
}

void VisitLoad(StepGraph& graph, llvm::Instruction& load,
               const Requests& requests) {
  const int place = AddPlace(graph.plan(), load, graph.values().ShapeOf(&load));
  Matrix& loaded = graph.plan().matrices[place];
  // A small matrix that is loaded outside any loop may well have just been
  // stored by the caller.
  loaded.is_old = !loaded.is_volatile && !graph.memory().IsWritten(loaded) &&
                  (!graph.IsSmall(load) ||
                   graph.loops().getLoopFor(load.getParent()) != nullptr);
  if (!loaded.is_volatile && llvm::all_of(requests, [&](Request request) {
        return graph.CanReadInPlace(loaded, request);
      })) {
    return graph.Bind(requests, place);
  }
  graph.Bind(graph.AddRoot(graph.Materialize(load, requests), &load), place);
}

void Visit(StepGraph& graph, llvm::Instruction& inst,
           const PhiInputs& phi_inputs) {
  // Other code can go on using a plain load as it is.
  const bool stays = llvm::isa<llvm::LoadInst>(inst) && !inst.isVolatile() &&
                     graph.values().Escapes(inst);
  if (!stays) {
    graph.plan().lowered.push_back(&inst);
    if (graph.values().Escapes(inst)) {
      graph.AskWhole(graph.AddStep(Step::Kind::kExport, inst), &inst,
                     IsWide(inst.getType()));
    }
  }
  if (!inst.getType()->isVectorTy()) return VisitSink(graph, inst);

  Requests requests = graph.TakeRequests(inst);
  if (llvm::isa<llvm::LoadInst, MatrixLoad>(inst)) {
    return VisitLoad(graph, inst, requests);
  }
  // It may raise an exception, so it runs where it is, used or not.
  if (llvm::isa<llvm::ConstrainedFPIntrinsic>(inst)) {
    return ExpandLaneWise(
        graph, inst, graph.AddRoot(graph.Materialize(inst, requests), &inst));
  }
  if (requests.empty()) return;
  if (AsProduct(&inst) != nullptr || IsLaneWise(inst)) {
    return VisitComputation(graph, inst, std::move(requests));
  }
  if (auto* transpose = llvm::dyn_cast<MatrixTranspose>(&inst)) {
    return VisitView(graph, inst, TransposeOf(transpose->input_shape()),
                     requests);
  }
  if (auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(&inst)) {
    return VisitShuffle(graph, *shuffle, requests);
  }
  if (auto* view = llvm::dyn_cast<MatrixView>(&inst))
    return VisitStridedView(graph, *view, requests);
  if (llvm::isa<MatrixUpdate>(inst)) return Assemble(graph, inst, requests);
  if (llvm::isa<llvm::BitCastInst>(inst)) {
    return graph.AskWhole(
        graph.Materialize(inst, requests, Step::Kind::kBitcast),
        inst.getOperand(0), /*addressable=*/true);
  }
  const int step = graph.Materialize(inst, requests);
  if (llvm::isa<llvm::PHINode>(inst)) {
    graph.Bind(graph.AddRoot(step, &inst), phi_inputs.lookup(&inst));
  } else {
    graph.Ask(graph.AddRoot(
        step, llvm::cast<llvm::InsertElementInst>(inst).getOperand(0)));
  }
}

}  // namespace

void BuildSteps(const LoweredValues& values, const MemoryEffects& memory,
                const llvm::LoopInfo& loops, KnownElements& known, Plan& plan) {
  StepGraph graph(values, memory, loops, known, plan);
  PhiInputs phi_inputs;
  for (llvm::Instruction* inst : values.InOrder()) {
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(inst))
      phi_inputs[phi] = AddPhiInputs(graph, *phi);
  }
  for (llvm::Instruction* inst : llvm::reverse(values.InOrder()))
    Visit(graph, *inst, phi_inputs);
  graph.BindRemaining();
  OrderAssemblies(graph);
}

}  // namespace matlower
