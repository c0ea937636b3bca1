#include "cc/planner/blocking.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "cc/cost/dense_product.h"
#include "cc/cost/instruction.h"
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

// Where whole vectors can be permuted, a block takes all of a thin side. Short
// columns then share their registers, so that each store is a full one.
bool BlockThinTranspose(const Plan& plan, Step& step) {
  const int lanes = step.blocking.lanes;
  const Shape shape = step.shape();
  if (!plan.target.HasMasksAndPermutes()) return false;
  if (shape.cols <= kMaxPermuted && shape.rows > lanes) {
    step.blocking = {.block = {lanes, shape.cols}, .lanes = lanes};
    return true;
  }
  const auto pitch = static_cast<int>(llvm::PowerOf2Ceil(shape.rows));
  if (shape.rows > kMaxPermuted || shape.rows == 1 || 2 * pitch > lanes ||
      step.kind != Step::Kind::kCompute || step.nodes.size() != 1 ||
      !plan.matrices[step.result].IsDense())
    return false;
  step.blocking = {.block = {shape.rows, std::min<int64_t>(lanes, shape.cols)},
                   .lanes = lanes,
                   .columns_per_register = lanes / pitch};
  return true;
}

// Arrays are seldom aligned to 64 bytes, so each 512-bit access straddles two
// lines. That slows a loop which only waits for memory beyond the L2 cache.
bool IsFasterAtHalfWidth(const Plan& plan, const Step& step) {
  constexpr double kMaxCyclesPerVector = 2;
  const Matrix& result = plan.matrices[step.result];
  int64_t bytes = result.home == Home::kInPlace
                      ? step.shape().size() * result.element_bytes
                      : 0;
  double cycles = 0;
  for (const Node& node : step.nodes) {
    if (node.kind != Node::Kind::kRead) {
      cycles += CyclesPerVector(*llvm::cast<llvm::Instruction>(node.value),
                                plan.target);
    } else if (plan.MatrixOf(node).home == Home::kInPlace) {
      bytes += node.access.extent.size() * plan.MatrixOf(node).element_bytes;
    }
  }
  return plan.target.vector_bits == 512 && step.blocking.lanes > 1 &&
         bytes > 4 * plan.target.core.l2_bytes && cycles <= kMaxCyclesPerVector;
}

void BlockElementWise(const Plan& plan, Step& step) {
  const Shape shape = step.shape();
  const bool transposes = llvm::any_of(step.nodes, [&](const Node& node) {
    return node.kind == Node::Kind::kRead && !IsAlongColumns(plan, node);
  });
  if (transposes && BlockThinTranspose(plan, step)) return;
  const int lanes = step.blocking.lanes /
                    (!transposes && IsFasterAtHalfWidth(plan, step) ? 2 : 1);
  // A transposing block is as wide as the shuffle network that reads it.
  int64_t rows = transposes ? lanes : lanes * kElementWiseRegisters;
  if (shape.rows < 2 * rows || IsShortFill(plan, step)) rows = shape.rows;
  const int64_t cols =
      transposes ? std::max<int64_t>(
                       2, TransposedSide(plan.matrices[step.result].element,
                                         plan.target))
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
  if (product.meaning.MayReorder()) {
    product.kernel.partial_sums = PartialSums(
        accumulators, steps, plan.target.core, product.chain != Chain::kNone);
  }
  if (along_depth ? accumulators * steps <= kMaxStraightMultiplies
                  : product.kernel.schedule != Schedule::kLoop) {
    return;
  }
  if (along_depth) {
    product.kernel.unroll = StepsInFlight(accumulators, plan.target.core);
    return;
  }
  const Node& lhs = step.Operand(Role::kLhs);
  const bool transposes =
      product.lhs.packed == kNone && !IsAlongColumns(plan, lhs);
  const int64_t cols = step.blocking.block.cols;
  product.kernel.unroll = StepsPerTrip(
      {accumulators / cols, cols},
      transposes ? TransposedSide(plan.MatrixOf(lhs).element, plan.target) : 1,
      ReadsRhsInVectors(product.kernel.inner, step.blocking.lanes, plan.target),
      plan.target);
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
