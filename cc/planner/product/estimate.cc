#include "cc/planner/product/estimate.h"

#include <cstdint>
#include <optional>
#include <tuple>
#include <utility>

#include "cc/cost/dense_product.h"
#include "cc/cost/sparse_product.h"
#include "cc/cost/work.h"
#include "cc/ir/multiply_add.h"
#include "cc/plan/inner_step.h"
#include "cc/plan/registers.h"
#include "cc/plan/sparse_terms.h"
#include "cc/planner/product/operands.h"
#include "llvm/ADT/STLExtras.h"

namespace matlower {
namespace {

// A shorter product is better off in registers, where LLVM folds what it may.
constexpr double kMinSparseCycles = 16;
// A sparse kernel is more code, so it must win by this much.
constexpr double kMargin = 0.9;

const llvm::Value* BeforeWidening(const llvm::Value* operand) {
  const llvm::CastInst* cast = FindWidening(operand);
  return cast == operand ? cast->getOperand(0) : operand;
}

// A transpose in another block is most likely made ahead of a loop.
bool IsMadeBeside(const llvm::Value* operand, const MatrixMultiply& call) {
  const auto* inst = llvm::dyn_cast<llvm::Instruction>(operand);
  return inst != nullptr && inst->getParent() == call.getParent();
}

// Gives the strides of a product that stands alone. Its result goes straight to
// memory only if it is computed in the form that is stored.
void AssumeDenseMemory(const MatrixMultiply& call, bool transposed,
                       const Target& target, ProductProblem& problem) {
  const int64_t bytes = LaneBytes(problem.lanes, target);
  const int64_t rows = problem.result.rows;
  problem.lhs_stride_bytes =
      bytes * (problem.lhs_is_strided ? problem.depth : rows);
  if (transposed == llvm::isa<MatrixTranspose>(call.user_back()))
    problem.result_stride_bytes = bytes * rows;
}

// Whether `operand` has a zero, a 1 or a -1 to gain from.
std::optional<SparseOperand> AsSparse(const ProductMeaning& product, Role role,
                                      const Elements* known,
                                      const Access& access) {
  const llvm::Type* element = product.call->getType()->getScalarType();
  if (known == nullptr || !(element->isFloatTy() || element->isDoubleTy() ||
                            element->isIntegerTy()))
    return std::nullopt;
  SparseOperand sparse{.role = role, .shape = access.extent};
  for (int64_t col = 0; col < access.extent.cols; ++col) {
    for (int64_t row = 0; row < access.extent.rows; ++row)
      sparse.scalars.push_back(known->scalars[access.Lane({row, col})]);
  }
  const bool has_zero = llvm::any_of(sparse.scalars, IsZero);
  // A constant of integers may have ones enough, as a Hadamard matrix has.
  if (!has_zero &&
      !(element->isIntegerTy() && role == Role::kRhs &&
        llvm::all_of(sparse.scalars, llvm::IsaAndPresentPred<llvm::Constant>)))
    return std::nullopt;
  sparse.needs_finite = !element->isIntegerTy() && !product.flags.noNaNs();
  if (sparse.needs_finite) sparse.preconditions = known->preconditions;
  sparse.is_built_late = sparse.preconditions.empty() &&
                         !llvm::is_contained(sparse.scalars, nullptr);
  return sparse;
}

}  // namespace

Estimate EstimatePart(const ProductMeaning& product, const Access& part,
                      KnownElements& known, const Target& target) {
  const MatrixMultiply& call = *product.call;
  const bool transposed = IsTransposedPart(call, part);
  const llvm::Value* lhs = BeforeWidening(call.lhs());
  const bool lhs_along_depth =
      llvm::isa<MatrixTranspose>(lhs) && IsMadeBeside(lhs, call);
  const bool rhs_along_depth =
      !llvm::isa<MatrixTranspose>(BeforeWidening(call.rhs()));
  ProductProblem problem =
      ProductProblem::Of(product, LikelyInnerStep(product, target), part.extent,
                         LanesOf(product, target));
  problem.lhs_is_strided = transposed ? rhs_along_depth : lhs_along_depth;
  problem.lies_along_depth = lhs_along_depth && rhs_along_depth;
  problem.rhs_is_strided = !(transposed ? lhs_along_depth : rhs_along_depth);
  problem.may_unfuse = MayUnfuse(product, target);
  const bool stands_alone = StandsAlone(call, target);
  if (stands_alone) AssumeDenseMemory(call, transposed, target, problem);
  const double dense =
      Fastest([&](KernelVisitor visit) {
        ForEachKernel(problem, target, visit);
        if (stands_alone && FitsRegisters(part.extent, problem.lanes, target)) {
          ForEachRegisterKernel(problem,
                                SingleBlock(part.extent, problem.lanes, target),
                                target, visit);
        }
      }).cycles;
  Estimate best{.cycles = dense};
  // The sparse kernels have no form with several columns to a register.
  const bool shares_registers =
      FitsRegisters(part.extent, problem.lanes, target) &&
      SingleBlock(part.extent, problem.lanes, target).columns_per_register > 1;
  if (dense < kMinSparseCycles * (shares_registers ? 2 : 1) ||
      ReadsNarrowOperands(product, target) || AddendOf(call) != nullptr ||
      (product.starts_from_zero && !product.has_default_zeros) ||
      call.getFunction()->hasFnAttribute(llvm::Attribute::StrictFP) ||
      call.getFunction()->hasOptSize())
    return best;

  const Operands operands = OperandsOf(call, part);
  for (const auto& [role, operand, access] :
       {std::tuple{Role::kRhs, operands.rhs, operands.rhs_access},
        std::tuple{Role::kLhs, operands.lhs, operands.lhs_access}}) {
    std::optional<SparseOperand> sparse =
        AsSparse(product, role, known.Of(*operand), access);
    if (!sparse) continue;
    sparse->may_use_diagonals = transposed ? lhs_along_depth : rhs_along_depth;
    double cycles = BestKernel(problem, *sparse, target).cycles / kMargin;
    if (sparse->is_built_late && IsMadeBeside(operand, call))
      cycles -= BuildingCycles(*sparse, problem.lanes, target);
    if (cycles < best.cycles) best = {cycles, std::move(sparse)};
  }
  return best;
}

std::optional<SparseOperand> FindSparseOperand(const ProductMeaning& product,
                                               const Access& part,
                                               KnownElements& known,
                                               const Target& target) {
  if (known.Of(*product.call->lhs()) == nullptr &&
      known.Of(*product.call->rhs()) == nullptr)
    return std::nullopt;
  return EstimatePart(product, part, known, target).sparse;
}

}  // namespace matlower
