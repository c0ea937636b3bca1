#include "cc/planner/planner.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "cc/cost/step.h"
#include "cc/ir/alias_analysis.h"
#include "cc/ir/lane_index.h"
#include "cc/plan/verify.h"
#include "cc/planner/analysis/lowered_values.h"
#include "cc/planner/analysis/memory_effects.h"
#include "cc/planner/blocking.h"
#include "cc/planner/fusion/fusion.h"
#include "cc/planner/product/forced_choices.h"
#include "cc/planner/product/tile_kernel.h"
#include "cc/planner/storage/heap_block.h"
#include "cc/planner/storage/placement.h"
#include "cc/planner/storage/slots.h"
#include "cc/planner/zero_starts.h"
#include "cc/target/describe_core.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"

namespace matlower {
namespace {

// The order of steps that go before the same instruction.
enum class Phase : uint8_t {
  kImport,
  kPhi,
  kPhiExport,
  kFill,
  kOwn,
  kExport,
  kPhiInput,
  kRelease,
};

Phase PhaseOf(const Plan& plan, const Step& step) {
  if (step.kind == Step::Kind::kImport) return Phase::kImport;
  if (step.kind == Step::Kind::kRelease) return Phase::kRelease;
  const bool is_phi = llvm::isa<llvm::PHINode>(step.source);
  if (step.kind == Step::Kind::kExport) {
    return is_phi ? Phase::kPhiExport : Phase::kExport;
  }
  if (step.result == kNone) return Phase::kOwn;
  const Matrix& result = plan.matrices[step.result];
  if (result.is_phi_input) return Phase::kPhiInput;
  if (is_phi) return Phase::kPhi;
  return result.value == step.source ? Phase::kOwn : Phase::kFill;
}

void SortSteps(Plan& plan) {
  llvm::DenseMap<const llvm::Instruction*, size_t> order;
  for (const llvm::BasicBlock* block :
       llvm::ReversePostOrderTraversal<llvm::Function*>(plan.function)) {
    for (const llvm::Instruction& inst : *block) {
      order.try_emplace(&inst, order.size());
    }
  }
  llvm::stable_sort(plan.steps, [&](const Step& a, const Step& b) {
    return std::pair(order.lookup(a.position), PhaseOf(plan, a)) <
           std::pair(order.lookup(b.position), PhaseOf(plan, b));
  });
}

// A slot holds an undefined value as it is.
void ElideUndefinedCopies(Plan& plan) {
  for (Step& step : plan.steps) {
    if (step.kind == Step::Kind::kCompute &&
        llvm::isa<llvm::UndefValue>(step.nodes[0].value) &&
        plan.matrices[step.result].home == Home::kSlot) {
      step.copy_elided = true;
    }
  }
}

void AllocateStorage(const llvm::LoopInfo& loops, Plan& plan) {
  AssignSlots(loops, plan);
  if (!NeedsHeap(plan)) return;
  // The releases are steps, so liveness has to be worked out again with them.
  if (AddReleases(plan)) {
    SortSteps(plan);
    AssignSlots(loops, plan);
  }
  MoveExcessToHeap(plan);
}

void PinBroadcastSlots(Plan& plan) {
  for (const Step& step : plan.steps) {
    if (!step.product || !step.product->kernel.reads_memory) continue;
    const Matrix& rhs = plan.MatrixOf(step.Operand(Role::kRhs));
    if (rhs.home == Home::kSlot) plan.slots[rhs.slot].stays_in_memory = true;
  }
}

void ProveIndices(llvm::ScalarEvolution* evolution,
                  const llvm::DominatorTree& dominators, Plan& plan) {
  for (Step& step : plan.steps) {
    if ((step.kind != Step::Kind::kExtract && step.insert() == nullptr) ||
        llvm::isa<llvm::ConstantInt>(LaneIndex(*step.source)))
      continue;
    step.index_in_bounds = IsLaneInRange(
        LaneIndex(*step.source),
        LaneCount(step.source->getOperand(0)->getType()), step.source,
        SuitsScalarEvolution(*step.source->getParent(), dominators) ? evolution
                                                                    : nullptr);
  }
}

absl::Status CheckSizes(const LoweredValues& values) {
  for (const llvm::Instruction* inst : values.InOrder()) {
    int64_t lanes = LaneCount(inst->getType());
    for (const llvm::Value* operand : inst->operand_values()) {
      lanes = std::max(lanes, LaneCount(operand->getType()));
    }
    if (lanes > kMaxMatrixElements) {
      return absl::InvalidArgumentError(
          absl::StrCat("a matrix has ", lanes, " elements, but the limit is ",
                       kMaxMatrixElements, "; split it into blocks"));
    }
  }
  return absl::OkStatus();
}

// These reach the back end whole, and it crashes on larger ones.
absl::Status CheckPackedAccesses(const llvm::Function& function) {
  constexpr int64_t kMaxPackedLanes = 1 << 15;
  for (const llvm::Instruction& inst : llvm::instructions(function)) {
    if (!llvm::isa<llvm::LoadInst, llvm::StoreInst>(inst)) continue;
    const llvm::Type* type = llvm::getLoadStoreType(&inst);
    const unsigned bits = type->getScalarSizeInBits();
    if (bits > 1 && bits % 8 != 0 && LaneCount(type) > kMaxPackedLanes) {
      return absl::InvalidArgumentError(absl::StrCat(
          "a vector of ", LaneCount(type), " elements of ", bits,
          " bits is accessed bit-packed, but the limit is ", kMaxPackedLanes,
          "; use the matrix load and store, or whole bytes"));
    }
  }
  return absl::OkStatus();
}

void ListKeptWide(const LoweredValues& values, Plan& plan) {
  for (llvm::Instruction& inst : llvm::instructions(*plan.function)) {
    if (!values.Contains(&inst) && TouchesMatrix(inst) &&
        !llvm::isa<llvm::LoadInst, llvm::StoreInst, llvm::InsertElementInst,
                   llvm::ShuffleVectorInst>(inst)) {
      plan.kept_wide.push_back(&inst);
    }
  }
}

}  // namespace

bool NeedsLowering(const llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function), TouchesMatrix);
}

absl::StatusOr<Plan> MakePlan(llvm::Function& function, const ShapeMap& shapes,
                              const Target& target,
                              const PlanOptions& options) {
  Plan plan;
  plan.function = &function;
  plan.target = target;
  if (absl::Status status =
          Correct(plan.target.core,
                  function.getFnAttribute(kCoreAttribute).getValueAsString());
      !status.ok())
    return status;
  RestrictTiles(function, plan.target);
  plan.allow_contract = options.allow_contract;

  const LoweredValues values(function, shapes);
  if (absl::Status status = CheckSizes(values); !status.ok()) return status;
  if (absl::Status status = CheckPackedAccesses(function); !status.ok())
    return status;
  ListKeptWide(values, plan);

  const MemoryEffects memory(function, options.aliases);
  const llvm::DominatorTree dominators(function);
  const llvm::LoopInfo loops(dominators);
  KnownElements known({options.evolution, dominators});
  NumberProducts(plan);
  BuildSteps(values, memory, loops, known, plan);
  if (absl::Status status = ChooseLoops(plan); !status.ok()) return status;
  if (absl::Status status = CheckForcedProductsExist(plan); !status.ok())
    return status;
  if (absl::Status status = PlaceMatrices(plan); !status.ok()) return status;
  ChooseBlockings(loops, plan);
  PlanOverlapChecks(memory, plan);
  SortSteps(plan);
  ElideUndefinedCopies(plan);
  ProveIndices(options.evolution, dominators, plan);
  AllocateStorage(loops, plan);
  PinBroadcastSlots(plan);
  MoveZeroStarts(plan);
  if (absl::Status status = VerifyPlan(plan); !status.ok()) return status;
  for (Step& step : plan.steps) EstimateStep(plan, step);
  return plan;
}

}  // namespace matlower
