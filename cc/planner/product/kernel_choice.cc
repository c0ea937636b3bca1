#include "cc/planner/product/kernel_choice.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "cc/cost/dense_product.h"
#include "cc/cost/sparse_product.h"
#include "cc/plan/inner_step.h"
#include "cc/plan/registers.h"
#include "cc/planner/product/forced_choices.h"
#include "cc/planner/product/operands.h"
#include "cc/planner/product/packed_operands.h"
#include "cc/planner/product/tile_kernel.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

constexpr int64_t kMaxRegisterBroadcasts = 18;

// Only the program's own memory has a layout yet.
int64_t StrideBytes(const Matrix& matrix, const Access& access) {
  if (matrix.home != Home::kInPlace || matrix.run_time_stride != nullptr)
    return 0;
  const int64_t step = access.IsStrided() ? access.row_step : access.col_step;
  return matrix.element_bytes *
         (matrix.IsDense() ? std::abs(step) : matrix.stride);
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
  problem.rhs_is_strided = rhs.access.IsStrided();
  problem.lhs_stride_bytes = StrideBytes(plan.MatrixOf(lhs), lhs.access);
  problem.result_stride_bytes = StrideBytes(result, step.result_access);
  problem.may_unfuse =
      MayUnfuse(product.meaning, plan.target) && product.sparse() == nullptr;
  problem.is_on_chain = product.chain != Chain::kNone;
  return problem;
}

// Columns that share a register take a shuffle across it before each product,
// which a chain has to wait for. That outweighs a few more multiplies.
bool ShufflesDelayChain(const Step& step) {
  const Shape shape = step.shape();
  switch (step.product->chain) {
    case Chain::kNone:
      return false;
    case Chain::kAcrossTrips:
      return shape.cols <= kMaxChainedColumns ||
             IsCarriedByColumns(*step.Operand(Role::kLhs).value, shape);
    case Chain::kAcrossCalls:
      // The caller may have other items to do, so the price must be low.
      return shape.cols <= kMaxChainedColumns ||
             (shape.cols == kMaxChainedColumns + 1 &&
              step.blocking.columns_per_register == 2);
  }
  llvm_unreachable("unknown chain");
}

// Takes columns out of the registers of a small product, where that is faster.
void ThinOutColumns(const Plan& plan, Step& step) {
  const Product& product = *step.product;
  const Node& rhs = step.Operand(Role::kRhs);
  const Shape shape = step.shape();
  Blocking& blocking = step.blocking;
  // Alone in a register, a column's zeros and ones fold, and its scalars need
  // no vector.
  if ((!plan.target.HasMasksAndPermutes() && product.rhs.is_known) ||
      ShufflesDelayChain(step)) {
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

void ListSparseKernels(const Plan& plan, Step& step, int lanes) {
  Product& product = *step.product;
  auto& sparse = std::get<SparseOperand>(product.fast_path);
  sparse.may_use_diagonals = IsAlongColumns(plan, step.Operand(Role::kRhs));
  step.looped |= step.blocking.columns_per_register > 1;
  const ProductProblem problem = ProblemOf(plan, step, lanes);
  if (step.looped) {
    return ForEachKernel(problem, sparse, plan.target,
                         [&](const KernelChoice& kernel) {
                           product.alternatives.push_back(kernel);
                         });
  }
  KernelChoice kernel = BestKernel(problem, sparse, plan.target);
  kernel.block = step.shape();
  kernel.lanes = step.blocking.lanes;
  product.alternatives.push_back(kernel);
}

void ListDenseKernels(const Plan& plan, Step& step, int lanes) {
  Product& product = *step.product;
  step.looped |= SuitsTiles(product.meaning, plan.target);
  const ProductProblem problem = ProblemOf(plan, step, lanes);
  const auto list = [&](const KernelChoice& kernel) {
    product.alternatives.push_back(kernel);
  };
  if (!step.looped && !product.kernel.inner.IsDot())
    ForEachRegisterKernel(problem, step.blocking, plan.target, list);
  ForEachKernel(problem, plan.target, list);
}

// A short product stays in registers, where LLVM can fold its operands and its
// users into it. The estimates know nothing of that.
int PreferredKernel(const Plan& plan, Step& step) {
  const std::vector<KernelChoice>& kernels = step.product->alternatives;
  const auto index_of = [&](const auto& suits) {
    return static_cast<int>(llvm::find_if(kernels, suits) - kernels.begin());
  };
  const int fastest =
      index_of([](const KernelChoice& kernel) { return !kernel.in_registers; });
  if (step.looped || step.sparse() != nullptr) return fastest;
  if (step.product->chain == Chain::kNone &&
      StandsAlone(*step.product->meaning.call, plan.target))
    return 0;
  if (step.blocking.columns_per_register > 1) ThinOutColumns(plan, step);
  if (!SuitsRegisters(plan, step) ||
      (kernels[fastest].schedule == Schedule::kAlongDepth &&
       kernels[fastest].block == step.shape()))
    return fastest;
  return index_of([&](const KernelChoice& kernel) {
    return kernel.in_registers &&
           kernel.columns_per_register == step.blocking.columns_per_register;
  });
}

void UseKernel(const Plan& plan, Step& step) {
  Product& product = *step.product;
  const KernelChoice& kernel = product.alternatives[product.chosen];
  const bool is_short = !step.looped && step.sparse() == nullptr &&
                        kernel.schedule == Schedule::kAlongDepth &&
                        kernel.block == step.shape() &&
                        SuitsRegisters(plan, step);
  product.kernel.reads_memory = !kernel.in_registers && !is_short;
  product.kernel.schedule = kernel.schedule;
  product.kernel.packs_lhs = kernel.packs_lhs;
  if (kernel.is_unfused)
    product.kernel.inner.instruction = MultiplyInstruction::kMultiplyAdd;
  step.blocking = {.block = kernel.block,
                   .lanes = kernel.lanes,
                   .columns_per_register = kernel.columns_per_register};
  step.looped |= kernel.block != step.shape();
}

}  // namespace

absl::Status ChooseKernel(const Plan& plan, Step& step, int lanes) {
  Product& product = *step.product;
  if (product.sparse() != nullptr) {
    ListSparseKernels(plan, step, lanes);
  } else {
    ListDenseKernels(plan, step, lanes);
  }
  llvm::stable_sort(product.alternatives,
                    [](const KernelChoice& a, const KernelChoice& b) {
                      return a.cycles < b.cycles;
                    });
  product.chosen = PreferredKernel(plan, step);
  absl::Status status = ForceKernel(plan, step);
  if (status.ok()) UseKernel(plan, step);
  return status;
}

}  // namespace matlower
