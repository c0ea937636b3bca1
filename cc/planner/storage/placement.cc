#include "cc/planner/storage/placement.h"

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "cc/ir/small_frame.h"
#include "cc/plan/registers.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

// What the steps ask of a matrix's home.
struct Needs {
  bool memory = false;
  bool dense = false;
  bool padding = false;
};

// Matrices joined by phis and insertelements get the same kind of home, so that
// they can later share a slot.
llvm::IntEqClasses FindWebs(const Plan& plan) {
  llvm::IntEqClasses webs(plan.matrices.size());
  for (const Step& step : plan.steps) {
    if (step.IsCopy() && plan.matrices[step.result].home == Home::kRegisters &&
        plan.MatrixOf(step.nodes[0]).home == Home::kRegisters) {
      webs.join(step.result, step.nodes[0].matrix);
    }
  }
  webs.compress();
  return webs;
}

void AddResultNeeds(const Plan& plan, const Step& step, Needs& needs) {
  const Shape shape = plan.matrices[step.result].shape;
  const llvm::InsertElementInst* insert = step.insert();
  const bool addressed = step.kind == Step::Kind::kBitcast ||
                         step.kind == Step::Kind::kStridedCopy ||
                         (step.kind == Step::Kind::kShuffle && step.looped) ||
                         (insert != nullptr &&
                          !llvm::isa<llvm::ConstantInt>(insert->getOperand(2)));
  needs.dense |= addressed || !Unflatten(step.result_access, shape);
  needs.memory |= addressed || step.looped ||
                  step.result_access != Access::Whole(shape) ||
                  plan.matrices[step.result].is_assembled;
  needs.padding |= step.product.has_value();
}

void AddOperandNeeds(const Plan& plan, const Step& step, const Node& node,
                     Needs& needs) {
  const bool is_operand = node.role == Role::kLhs || node.role == Role::kRhs;
  needs.memory |=
      node.role == Role::kAddressable ||
      (is_operand ? step.product->kernel.reads_memory : step.looped);
  needs.dense |= node.role == Role::kAddressable ||
                 !Unflatten(node.access, plan.MatrixOf(node).shape);
  needs.padding |= node.role == Role::kLhs;
}

// The stride that makes the columns of `matrix` whole vectors, if the frame has
// room for that. `spare_bytes` is what padding may still take.
int64_t PaddedStride(const Plan& plan, const Matrix& matrix,
                     int64_t& spare_bytes) {
  const int64_t rows = matrix.shape.rows;
  const int lanes = plan.target.Lanes(matrix.element);
  const auto stride = static_cast<int64_t>(
      rows < lanes ? llvm::PowerOf2Ceil(rows) : llvm::alignTo(rows, lanes));
  if (!HasSmallFrame(*plan.function)) return stride;
  const int64_t bytes =
      (stride - rows) * matrix.shape.cols * matrix.element_bytes;
  if (bytes > spare_bytes) return rows;
  spare_bytes -= bytes;
  return stride;
}

absl::Status AddImport(Plan& plan, int matrix) {
  llvm::Value* value = plan.matrices[matrix].value;
  std::optional<llvm::BasicBlock::iterator> position =
      plan.function->getEntryBlock().getFirstNonPHIOrDbgOrAlloca();
  auto* inst = llvm::dyn_cast<llvm::Instruction>(value);
  if (inst != nullptr) position = inst->getInsertionPointAfterDef();
  if (!position) {
    return absl::UnimplementedError(
        absl::StrCat("a matrix that comes from '", inst->getOpcodeName(),
                     "' here can't be lowered; store it and load it back"));
  }
  plan.matrices[matrix].home = Home::kSlot;
  Step& step = plan.steps.emplace_back();
  step.kind = Step::Kind::kImport;
  step.source = inst;
  step.position = &**position;
  step.result = matrix;
  step.result_access = Access::Whole(plan.matrices[matrix].shape);
  return absl::OkStatus();
}

// Such a step reads everything before it writes anything.
bool IsOneBlock(const Step& step) {
  return step.kind == Step::Kind::kCompute &&
         step.blocking.block == step.shape() && step.tiles() == nullptr;
}

// Whether two matrices in place overlap for certain.
bool KnownToOverlap(const Matrix& a, const Matrix& b,
                    const llvm::DataLayout& layout) {
  if (a.run_time_stride != nullptr || b.run_time_stride != nullptr)
    return false;
  const std::optional<int64_t> offset =
      b.pointer->getPointerOffsetFrom(a.pointer, layout);
  return offset && *offset < a.SpanBytes() && -*offset < b.SpanBytes();
}

}  // namespace

absl::Status PlaceMatrices(Plan& plan) {
  const llvm::IntEqClasses webs = FindWebs(plan);
  std::vector<Needs> needs(webs.getNumClasses());
  for (const Step& step : plan.steps) {
    if (step.result != kNone)
      AddResultNeeds(plan, step, needs[webs[step.result]]);
    for (const Node& node : step.nodes) {
      if (node.kind != Node::Kind::kRead) continue;
      AddOperandNeeds(plan, step, node, needs[webs[node.matrix]]);
    }
  }
  int64_t spare_bytes = kMaxPaddingBytes;
  for (auto [index, matrix] : llvm::enumerate(plan.matrices)) {
    const Needs& need = needs[webs[index]];
    if (matrix.home == Home::kVector) {
      if (llvm::isa<llvm::Constant>(matrix.value) &&
          !llvm::isa<llvm::ConstantExpr>(matrix.value) &&
          !llvm::cast<llvm::Constant>(matrix.value)
               ->containsConstantExpression()) {
        if (need.memory) matrix.home = Home::kConstant;
      } else if (need.memory || IsWide(matrix.value->getType())) {
        absl::Status status = AddImport(plan, static_cast<int>(index));
        if (!status.ok()) return status;
      }
    } else if (matrix.home == Home::kRegisters && need.memory) {
      matrix.home = Home::kSlot;
      if (need.padding && (!need.dense || matrix.shape.cols == 1))
        matrix.stride = PaddedStride(plan, matrix, spare_bytes);
    }
  }
  return absl::OkStatus();
}

void PlanOverlapChecks(const MemoryEffects& memory, Plan& plan) {
  const llvm::DataLayout& layout = plan.function->getDataLayout();
  const llvm::Type* slot_pointer =
      layout.getAllocaPtrType(plan.function->getContext());
  for (Step& step : plan.steps) {
    if (!step.looped || plan.matrices[step.result].home != Home::kInPlace ||
        IsOneBlock(step)) {
      continue;
    }
    const Matrix result = plan.matrices[step.result];
    // `OrderAssemblies` has seen to the pieces of a matrix.
    if (step.shape().size() != result.shape.size()) continue;
    bool assume = result.pointer->getType() != slot_pointer;
    for (const auto& [index, node] : llvm::enumerate(step.nodes)) {
      if (node.kind != Node::Kind::kRead) continue;
      const Matrix& operand = plan.MatrixOf(node);
      if (operand.home != Home::kInPlace ||
          !memory.MayOverlap(result, operand) ||
          (operand.pointer->getPointerOffsetFrom(result.pointer, layout) == 0 &&
           operand.HasLayoutOf(result) && step.MayOverwrite(node))) {
        continue;
      }
      step.overlapping.push_back(static_cast<int>(index));
      assume |= operand.pointer->getType() != slot_pointer ||
                KnownToOverlap(result, operand, layout);
    }
    if (step.overlapping.empty()) continue;
    step.overlap = assume ? Overlap::kAssumed : Overlap::kChecked;
    step.scratch_result =
        plan.AddMatrix(nullptr, result.element, result.shape, Home::kSlot);
    plan.matrices[step.scratch_result].element_bytes = result.element_bytes;
  }
}

}  // namespace matlower
