#include "cc/stack/gain.h"

#include <algorithm>
#include <cstdint>

#include "cc/plan/registers.h"
#include "cc/planner/product/factors.h"
#include "cc/planner/product/inner_step.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

// Costs are in vector operations, and were fitted to stacks of products,
// inverses, norms and filters.
constexpr double kDivisionCost = 8;
// Work on single elements mostly waits for the step before.
constexpr double kScalarCost = 2;
// Code for one item, planned for full-width units, on half-width ones.
constexpr double kMisfitPenalty = 1.12;
// Spills, mostly: a group has many more values than there are registers. The
// largest bodies add another half.
constexpr double kGroupOverhead = 1.4;
// The whole body is unrolled, and this bounds its time to compile.
constexpr double kMaxOperations = 2000;
constexpr int kMaxWidth = 16;

// For one vector; of a product, for one term.
double CostOfOne(const llvm::Instruction& inst, const Target& target) {
  if (llvm::isa<MatrixMultiply>(inst)) {
    return target.fma && inst.getType()->isFPOrFPVectorTy() &&
                   inst.hasAllowContract()
               ? 1
               : 2;
  }
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&inst);
  const llvm::Intrinsic::ID id =
      call != nullptr ? call->getIntrinsicID() : llvm::Intrinsic::not_intrinsic;
  if (id == llvm::Intrinsic::arithmetic_fence) return 0;
  return inst.isFPDivRem() || id == llvm::Intrinsic::sqrt ? kDivisionCost : 1;
}

// Mostly a load, beside the arithmetic. Otherwise a permute, or a shuffle or
// two.
double BroadcastCost(const Blocking& blocking, const Target& target) {
  if (blocking.columns_per_register == 1 && target.isa != Isa::kSse2)
    return 0.65;
  return target.HasMasksAndPermutes() ? 1 : 1.5;
}

// The cost of one item's `inst`, as the planner would lower it.
double CostAlone(const llvm::Instruction& inst, const ShapeMap& shapes,
                 const Target& target) {
  const llvm::Value* value = &inst;
  if (IsReduction(inst)) {
    value = llvm::cast<llvm::CallInst>(inst).args().end()[-1];
  } else if (inst.mayWriteToMemory()) {
    value = inst.getOperand(0);
  }
  if (!value->getType()->isVectorTy())
    return std::max(kScalarCost, CostOfOne(inst, target));
  const Shape shape =
      Upright(shapes.Of(value).value_or(Shape{ElementCount(*value), 1}));
  const int lanes = target.Lanes(value->getType()->getScalarType());
  const Blocking blocking = SingleBlock(shape, lanes, target);
  const auto registers = static_cast<double>(RegisterCount(shape, blocking));
  if (const auto* product = llvm::dyn_cast<MatrixMultiply>(&inst)) {
    // Each step also takes a broadcast for each column, or a shuffle.
    return static_cast<double>(product->depth()) *
           (shape.size() == 1 ? kScalarCost : 1) *
           (registers * CostOfOne(inst, target) +
            BroadcastCost(blocking, target) *
                std::min(registers, static_cast<double>(shape.cols)));
  }
  if (IsReduction(inst)) {
    return registers +
           2 * kScalarCost *
               llvm::Log2_64_Ceil(std::min<int64_t>(shape.size(), lanes));
  }
  return llvm::isa<llvm::InsertElementInst>(inst)
             ? 1
             : registers * CostOfOne(inst, target);
}

// The vector operations that `inst` becomes for a group, memory aside.
double OperationsInGroup(const llvm::Instruction& inst, const StackLoop& loop) {
  if (IsMove(inst) || loop.StreamOf(inst) != nullptr) return 0;
  if (inst.isTerminator()) return 1;
  if (IsReduction(inst)) {
    return static_cast<double>(
        ElementCount(*llvm::cast<llvm::CallInst>(inst).args().end()[-1]));
  }
  const auto* product = llvm::dyn_cast<MatrixMultiply>(&inst);
  return static_cast<double>(loop.live.at(&inst).count() *
                             (product != nullptr ? product->depth() : 1));
}

double TransferCost(const Stream& stream, int width) {
  if (stream.is_prefetch()) return 0;
  const int64_t size = stream.layout.shape.size();
  if (stream.step == 0 || (size == 1 && stream.HasNoGaps()))
    return static_cast<double>(size);
  // An access for each side of a square, and the shuffles that turn it.
  const int64_t side =
      std::min(SquareSide(stream.element), stream.layout.shape.rows);
  return static_cast<double>(size) *
         (static_cast<double>(width) / static_cast<double>(side) +
          llvm::Log2_64_Ceil(SquareSide(stream.element)));
}

// The widest element in memory or in a matrix decides.
int FullWidth(const StackLoop& loop, const Target& target) {
  int lanes = kMaxWidth;
  for (const llvm::Instruction* inst : loop.body) {
    const Stream* stream = loop.StreamOf(*inst);
    if (stream != nullptr && !stream->is_prefetch()) {
      lanes = std::min(lanes, target.Lanes(stream->element));
    } else if (inst->getType()->isVectorTy()) {
      lanes = std::min(lanes, target.Lanes(inst->getType()->getScalarType()));
    }
  }
  return target.PrefersHalves() ? lanes / 2 : lanes;
}

}  // namespace

int BestGroupWidth(const StackLoop& loop, const ShapeMap& shapes,
                   const Target& target) {
  const int width = FullWidth(loop, target);
  const auto* trips = llvm::dyn_cast<llvm::SCEVConstant>(loop.whole_trips);
  if (width < 2 ||
      (trips != nullptr && trips->getAPInt().ult(uint64_t{2} * width)))
    return 1;
  // It must gain on the least of the CPUs that it may run on.
  Target least = target;
  least.splits_instructions |= target.may_split;
  const int judged_width = FullWidth(loop, least);
  double alone = 0;
  double operations = 0;
  double together = 0;
  for (llvm::Instruction* inst : loop.body) {
    const Stream* stream = loop.StreamOf(*inst);
    if (stream != nullptr && stream->is_prefetch()) continue;
    // A dot-product kernel does several multiplies in each lane.
    if (auto* product = llvm::dyn_cast<MatrixMultiply>(inst);
        product != nullptr &&
        HasDotKernel(DescribeProduct(*product, false), target))
      return 1;
    if (stream != nullptr) together += TransferCost(*stream, judged_width);
    const double count = OperationsInGroup(*inst, loop);
    const double cost = count * CostOfOne(*inst, target);
    const double whole = CostAlone(*inst, shapes, least);
    // The planner too can compute just a few elements of a product.
    alone += llvm::isa<MatrixMultiply>(inst) && !loop.live.at(inst).all()
                 ? std::min(cost, whole)
                 : whole;
    operations += count;
    together += cost;
  }
  if (target.may_split) alone *= kMisfitPenalty;
  const double overhead = kGroupOverhead + operations / kMaxOperations / 2;
  return operations <= kMaxOperations &&
                 overhead * together < alone * judged_width
             ? width
             : 1;
}

}  // namespace matlower
