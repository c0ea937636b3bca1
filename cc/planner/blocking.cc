#include "cc/planner/blocking.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "cc/cost/dense_product.h"
#include "cc/plan/inner_step.h"
#include "cc/plan/registers.h"
#include "cc/planner/product/kernel_choice.h"
#include "cc/planner/product/packed_operands.h"
#include "cc/planner/product/tile_kernel.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

// Registers in one trip of an element-wise loop.
constexpr int64_t kElementWiseRegisters = 4;
constexpr int64_t kMaxFillRegisters = 24;

// The widest element decides, so that no vector outgrows a register.
int LanesOf(const Plan& plan, const Step& step) {
  int lanes = plan.target.Lanes(plan.matrices[step.result].element);
  for (const Node& node : step.nodes) {
    if (node.role != Role::kElementWise) continue;
    lanes = std::min(lanes,
                     plan.target.Lanes(node.value->getType()->getScalarType()));
  }
  // AVX has no 256-bit integer arithmetic.
  if (step.product && step.product->kernel.inner.IsDot() &&
      plan.target.isa == Isa::kAvx) {
    lanes = std::min(lanes, 4);
  }
  return lanes;
}

// Element-wise work on dense memory needs no columns, and so has one edge.
void Flatten(const Plan& plan, Step& step) {
  const auto is_flat = [&](int index, const Access& access) {
    const Matrix& matrix = plan.matrices[index];
    return matrix.home == Home::kSplat ||
           (matrix.home != Home::kRegisters && matrix.IsDense() &&
            access.IsLinear() && access.row_step == 1);
  };
  if (!is_flat(step.result, step.result_access) ||
      !llvm::all_of(step.nodes, [&](const Node& node) {
        return node.kind != Node::Kind::kRead ||
               is_flat(node.matrix, node.access);
      })) {
    return;
  }
  const Shape column{step.shape().size(), 1};
  step.result_access = step.result_access.Reshaped(column);
  for (Node& node : step.nodes) {
    node.access = node.access.IsLinear() && node.access.row_step == 1
                      ? node.access.Reshaped(column)
                      : Access::Whole(column);
  }
}

// Blocks or elements are often stored over it next. With no loop, all of that
// can be forwarded to the loads that follow.
bool IsShortFill(const Plan& plan, const Step& step) {
  const Home from =
      step.IsCopy() ? plan.MatrixOf(step.nodes[0]).home : Home::kSlot;
  return (from == Home::kSplat || from == Home::kConstant) &&
         step.shape().size() <= kMaxFillRegisters * step.blocking.lanes;
}

void BlockElementWise(const Plan& plan, Step& step) {
  const int lanes = step.blocking.lanes;
  const Shape shape = step.shape();
  const bool transposes = llvm::any_of(step.nodes, [&](const Node& node) {
    return node.kind == Node::Kind::kRead && !IsAlongColumns(plan, node);
  });
  // A transposing block is as wide as the shuffle network that reads it.
  int64_t rows = transposes ? lanes : lanes * kElementWiseRegisters;
  if (shape.rows < 2 * rows || IsShortFill(plan, step)) rows = shape.rows;
  const int64_t cols =
      transposes
          ? std::max<int64_t>(2, 16 / plan.matrices[step.result].element_bytes)
          : kElementWiseRegisters / llvm::divideCeilSigned(rows, lanes);
  step.blocking = {.block = {rows, std::clamp<int64_t>(cols, 1, shape.cols)},
                   .lanes = lanes};
}

void ChooseDepthLoop(const Plan& plan, Step& step) {
  Product& product = *step.product;
  const int64_t accumulators = AccumulatorCount(step);
  const bool along_depth = product.kernel.schedule == Schedule::kAlongDepth;
  const int64_t steps = llvm::divideCeilSigned(
      product.meaning.depth,
      along_depth ? step.blocking.lanes : product.kernel.inner.group);
  // The dense kernel behind a sparse one hardly runs, so it is kept short.
  if (product.sparse() != nullptr) {
    product.kernel.unroll = 1;
    return;
  }
  if (product.meaning.MayReorder())
    product.kernel.partial_sums =
        PartialSums(accumulators, steps, plan.target.core);
  if (along_depth ? accumulators * steps <= kMaxStraightMultiplies
                  : product.kernel.schedule != Schedule::kLoop) {
    return;
  }
  product.kernel.unroll = StepsInFlight(accumulators, plan.target.core);
  const Node& lhs = step.Operand(Role::kLhs);
  if (product.lhs.packed == kNone && !along_depth &&
      !IsAlongColumns(plan, lhs)) {
    // One shuffle network gives this many columns of the left operand.
    product.kernel.unroll = std::max(
        product.kernel.unroll, static_cast<int>(std::min<int64_t>(
                                   4, SquareSide(plan.MatrixOf(lhs).element))));
  }
}

void BlockProduct(const llvm::LoopInfo& loops, Plan& plan, Step& step,
                  std::vector<Step>& added) {
  Product& product = *step.product;
  // The dot-product instructions come in no narrower form.
  if (product.kernel.inner.IsDot()) step.blocking.min_lanes = 4;
  PlanPacking(loops, plan, step, added);
  ChooseDepthLoop(plan, step);
  PlanTileKernel(plan, step, IsAlongColumns(plan, step.Operand(Role::kRhs)));
}

}  // namespace

absl::Status ChooseLoops(Plan& plan) {
  for (Step& step : plan.steps) {
    if (step.result == kNone) continue;
    if (step.product) {
      step.product->kernel.inner =
          InnerStepFor(step.product->meaning, step.Operand(Role::kLhs).widening,
                       step.Operand(Role::kRhs).widening, plan.target);
    }
    const int lanes = LanesOf(plan, step);
    step.blocking = SingleBlock(step.shape(), lanes, plan.target);
    step.looped |= step.kind == Step::Kind::kStridedCopy;
    if (step.kind != Step::Kind::kCompute) continue;
    step.looped = !FitsRegisters(step.shape(), lanes, plan.target);
    if (!step.product) continue;
    if (absl::Status status = ChooseKernel(plan, step, lanes); !status.ok())
      return status;
  }
  return absl::OkStatus();
}

void ChooseBlockings(const llvm::LoopInfo& loops, Plan& plan) {
  std::vector<Step> added;
  for (Step& step : plan.steps) {
    if (step.kind == Step::Kind::kStridedCopy) BlockElementWise(plan, step);
    if (step.kind != Step::Kind::kCompute) continue;
    if (step.product) {
      BlockProduct(loops, plan, step, added);
    } else {
      Flatten(plan, step);
      step.blocking =
          SingleBlock(step.shape(), LanesOf(plan, step), plan.target);
      if (step.looped) BlockElementWise(plan, step);
    }
    // Arithmetic on padding could raise an exception that the program can see.
    if (plan.function->hasFnAttribute(llvm::Attribute::StrictFP)) {
      step.blocking.may_pad = false;
      step.blocking.columns_per_register = 1;
    }
  }
  llvm::append_range(plan.steps, added);
}

}  // namespace matlower
