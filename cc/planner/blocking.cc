#include "cc/planner/blocking.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "cc/cost/dense_product.h"
#include "cc/cost/sparse_product.h"
#include "cc/plan/inner_step.h"
#include "cc/plan/registers.h"
#include "cc/planner/product/packed_operands.h"
#include "cc/planner/product/tile_kernel.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

constexpr int64_t kMaxRegisterBroadcasts = 18;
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

ProductProblem ProblemOf(const Plan& plan, const Step& step, int lanes) {
  const Matrix& result = plan.matrices[step.result];
  const auto is_overwritten = [&](const Node& node) {
    return node.access == step.result_access &&
           plan.MatrixOf(node).HasPlaceOf(result);
  };
  const Product& product = *step.product;
  const Node& lhs = step.Operand(Role::kLhs);
  const Node& rhs = step.Operand(Role::kRhs);
  Node lhs_rows = lhs;
  lhs_rows.access = lhs.access.Transposed();
  ProductProblem problem = ProductProblem::Of(
      product.meaning, product.kernel.inner, step.shape(), lanes);
  problem.lhs_is_strided = !IsAlongColumns(plan, lhs);
  problem.rhs_is_broadcast = product.rhs.copies > 1;
  problem.lies_along_depth = !problem.rhs_is_broadcast &&
                             IsAlongColumns(plan, lhs_rows) &&
                             IsAlongColumns(plan, rhs);
  problem.rhs_has_run_time_stride =
      plan.MatrixOf(rhs).run_time_stride != nullptr && !rhs.access.IsStrided();
  problem.overwrites_lhs = is_overwritten(lhs);
  problem.overwrites_rhs = is_overwritten(rhs);
  return problem;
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

// Takes columns out of the registers of a small product, where that is faster.
void ThinOutColumns(const Plan& plan, Step& step) {
  const Product& product = *step.product;
  const Node& rhs = step.Operand(Role::kRhs);
  const Shape shape = step.shape();
  Blocking& blocking = step.blocking;
  // Alone in a register, a column's zeros and ones fold, and its scalars need
  // no vector.
  if (!plan.target.HasMasksAndPermutes() && product.rhs.is_known) {
    blocking.columns_per_register = 1;
    return;
  }
  // AVX2 has a cheap shuffle only if each half has its own columns' elements.
  const bool crosses_halves =
      plan.target.core.may_split ||
      (!plan.target.HasMasksAndPermutes() && !rhs.access.IsStrided() &&
       rhs.access.col_step * blocking.columns_per_register != blocking.lanes);
  if (crosses_halves && blocking.columns_per_register * shape.rows >
                            SquareSide(product.meaning.element()))
    blocking.columns_per_register /= 2;
  if (plan.MatrixOf(rhs).home == Home::kRegisters) return;
  // One shuffle picks from two registers at most.
  while (blocking.columns_per_register > 2 &&
         (blocking.columns_per_register - 1) * std::abs(rhs.access.col_step) >
             blocking.lanes + 1) {
    blocking.columns_per_register /= 2;
  }
  const Node& lhs = step.Operand(Role::kLhs);
  const bool repeats_as_it_loads =
      llvm::isPowerOf2_64(shape.rows) && IsAlongColumns(plan, lhs);
  const auto cycles = [&](const Blocking& registers) {
    return CyclesPerTerm(shape, registers, repeats_as_it_loads,
                         plan.target.core);
  };
  if (cycles(blocking) >= cycles({.lanes = blocking.lanes}) ||
      !IsShuffledWhole(plan.MatrixOf(rhs).shape.size(), blocking.lanes))
    blocking.columns_per_register = 1;
}

bool SuitsRegisters(const Plan& plan, const Step& step) {
  const Product& product = *step.product;
  const Node& rhs = step.Operand(Role::kRhs);
  // A loop keeps the right operand in memory, where broadcasts are free.
  const bool shuffles_much = plan.MatrixOf(rhs).home == Home::kRegisters &&
                             step.blocking.columns_per_register == 1 &&
                             rhs.access.extent.size() > kMaxRegisterBroadcasts;
  return !product.kernel.inner.IsDot() && !shuffles_much &&
         IsShortProduct(step.shape(), product.meaning.depth, step.blocking);
}

void ChooseSparseKernel(const Plan& plan, Step& step, int lanes) {
  Product& product = *step.product;
  const Node& rhs = step.Operand(Role::kRhs);
  auto& sparse = std::get<SparseOperand>(product.fast_path);
  sparse.may_use_diagonals = IsAlongColumns(plan, rhs);
  const KernelChoice kernel =
      BestKernel(ProblemOf(plan, step, lanes), sparse, plan.target);
  product.kernel.reads_memory = true;
  product.kernel.schedule = kernel.schedule;
  product.kernel.packs_lhs = kernel.packs_lhs;
  step.looped |= step.blocking.columns_per_register > 1;
  if (step.looped)
    step.blocking = {.block = kernel.block, .lanes = kernel.lanes};
}

void ChooseKernel(const Plan& plan, Step& step, int lanes) {
  Product& product = *step.product;
  if (product.sparse() != nullptr) return ChooseSparseKernel(plan, step, lanes);
  if (step.blocking.columns_per_register > 1) ThinOutColumns(plan, step);
  step.looped |= SuitsTiles(product.meaning, plan.target);
  product.kernel.reads_memory = step.looped || !SuitsRegisters(plan, step);
  const KernelChoice kernel =
      BestKernel(ProblemOf(plan, step, lanes), plan.target);
  const bool is_one_block = kernel.block == step.shape();
  if (!product.kernel.reads_memory &&
      (kernel.schedule != Schedule::kAlongDepth || !is_one_block))
    return;
  product.kernel.schedule = kernel.schedule;
  product.kernel.packs_lhs = kernel.packs_lhs;
  step.blocking = {.block = kernel.block, .lanes = kernel.lanes};
  step.looped |= !is_one_block;
}

}  // namespace

void ChooseLoops(Plan& plan) {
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
    if (step.product) ChooseKernel(plan, step, lanes);
  }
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
