#include "cc/cost/instruction.h"

#include <algorithm>
#include <cstdint>

#include "cc/cost/dense_product.h"
#include "cc/ir/math_ops.h"
#include "cc/plan/inner_step.h"
#include "cc/plan/registers.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

// Code that is planned for full-width units loses this much on half-width ones.
constexpr double kMisfitPenalty = 1.12;
// What a typical mathematical function takes, in place and in a library.
constexpr double kOperationsPerFormula = 20;
constexpr double kOperationsPerLibraryCall = 50;

double OperationCycles(const CoreModel& core) {
  return 1 / core.multiplies_per_cycle;
}

// Beside the multiplies, a broadcast is mostly a load. Otherwise it is a
// permute, or a shuffle or two.
double BroadcastCycles(const Blocking& blocking, const Target& target) {
  const bool is_load =
      blocking.columns_per_register == 1 && target.isa != Isa::kSse2;
  const double shuffles = target.HasMasksAndPermutes() ? 1 : 1.5;
  return (is_load ? 0.65 : shuffles) * OperationCycles(target.core);
}

double ProductCycles(MatrixMultiply& call, Shape shape,
                     const Blocking& blocking, int lanes,
                     const Target& target) {
  const auto registers = static_cast<double>(RegisterCount(shape, blocking));
  if (FitsRegisters(shape, lanes, target) &&
      IsShortProduct(shape, call.depth(), blocking)) {
    const double term =
        registers * CyclesPerVector(call, target) +
        BroadcastCycles(blocking, target) *
            std::min(registers, static_cast<double>(shape.cols));
    // Each term of a single sum waits for the one before it.
    const double waiting = shape.size() == 1 ? target.core.scalar_cycles /
                                                   OperationCycles(target.core)
                                             : 1;
    return static_cast<double>(call.depth()) * term * waiting;
  }
  const ProductMeaning meaning =
      ProductMeaning::Of(call, /*allow_contract=*/false);
  const double cycles =
      BestKernel(ProductProblem::Of(meaning, LikelyInnerStep(meaning, target),
                                    shape, lanes),
                 target)
          .cycles;
  // Any user but a product is fused, and is charged for the result's stores
  // itself.
  return IsOnlyMultiplied(call)
             ? cycles
             : cycles - registers * OperationCycles(target.core);
}

double UnpenalizedCycles(llvm::Instruction& inst, Shape shape,
                         const Target& target) {
  const CoreModel& core = target.core;
  const llvm::Type* type = WorkedOn(inst).getType();
  if (!type->isVectorTy())
    return std::max(core.scalar_cycles, CyclesPerVector(inst, target));
  if (llvm::isa<llvm::InsertElementInst>(inst)) return OperationCycles(core);
  const int lanes = target.Lanes(type->getScalarType());
  const Blocking blocking = SingleBlock(shape, lanes, target);
  if (auto* product = llvm::dyn_cast<MatrixMultiply>(&inst))
    return ProductCycles(*product, shape, blocking, lanes, target);
  const double cycles = static_cast<double>(RegisterCount(shape, blocking)) *
                        CyclesPerVector(inst, target);
  if (!IsReduction(inst)) return cycles;
  // Each halving of the last register is a shuffle and an operation.
  return cycles +
         2 * core.scalar_cycles *
             llvm::Log2_64_Ceil(std::min<int64_t>(shape.size(), lanes));
}

}  // namespace

const llvm::Value& WorkedOn(const llvm::Instruction& inst) {
  if (IsReduction(inst))
    return *llvm::cast<llvm::CallInst>(inst).args().end()[-1];
  if (inst.mayWriteToMemory()) return *inst.getOperand(0);
  return inst;
}

double CyclesAlone(llvm::Instruction& inst, Shape shape, const Target& target) {
  return UnpenalizedCycles(inst, RowAsColumn(shape), target) *
         (target.core.may_split && target.core.splits_instructions
              ? kMisfitPenalty
              : 1);
}

double LatencyAlone(const llvm::Instruction& inst, const Target& target) {
  const CoreModel& core = target.core;
  const llvm::Type* type = WorkedOn(inst).getType();
  if (!type->isFPOrFPVectorTy()) return 0;
  if (const auto* product = llvm::dyn_cast<MatrixMultiply>(&inst))
    return static_cast<double>(product->depth()) * core.accumulate_latency;
  if (IsReduction(inst)) {
    return (core.add_latency + core.permute_latency) *
           llvm::Log2_64_Ceil(LaneCount(type));
  }
  return llvm::isa<llvm::BinaryOperator>(inst) ? core.add_latency : 0;
}

double CyclesPerVector(const llvm::Instruction& inst, const Target& target) {
  const double one = OperationCycles(target.core);
  if (llvm::isa<MatrixMultiply>(inst)) {
    const bool fuses = target.fma && inst.getType()->isFPOrFPVectorTy() &&
                       inst.hasAllowContract();
    return fuses ? one : 2 * one;
  }
  if (const std::optional<MathFunction> function = MathFunctionOf(inst)) {
    return one * (InfoOf(*function).is_inline ? kOperationsPerFormula
                                              : kOperationsPerLibraryCall);
  }
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&inst);
  const llvm::Intrinsic::ID id =
      call != nullptr ? call->getIntrinsicID() : llvm::Intrinsic::not_intrinsic;
  if (id == llvm::Intrinsic::arithmetic_fence) return 0;
  return inst.isFPDivRem() || id == llvm::Intrinsic::sqrt
             ? target.core.division_cycles
             : one;
}

double TransferCycles(const MemoryLayout& item, llvm::Type* element,
                      int64_t step, int width, const Target& target) {
  const double per_element =
      static_cast<double>(item.shape.size()) * OperationCycles(target.core);
  // One access does for a matrix that all items share, or for a run of scalars.
  if (step == 0 || (step == item.element_bytes && item.shape.size() == 1))
    return per_element;
  // Short items with no gaps are sorted out of whole registers.
  if (target.HasMasksAndPermutes() && item.shape.size() <= 4 &&
      step == item.SpanBytes())
    return per_element * static_cast<double>(item.shape.size());
  // Otherwise each side of a square takes an access, and shuffles transpose it.
  const int64_t side = std::min(SquareSide(element), item.shape.rows);
  return per_element * (static_cast<double>(width) / static_cast<double>(side) +
                        llvm::Log2_64_Ceil(SquareSide(element)));
}

// This was fitted to batches of products, inverses, norms and filters.
double GroupSpillFactor(double operations) { return 1.4 + operations / 4000; }

}  // namespace matlower
