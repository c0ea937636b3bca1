#include "cc/stack/gain.h"

#include <algorithm>
#include <cstdint>

#include "cc/cost/instruction.h"
#include "cc/plan/inner_step.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"

namespace matlower {
namespace {

// The whole body is unrolled, and this bounds its time to compile.
constexpr double kMaxOperations = 2000;
constexpr int kMaxWidth = 16;

// The vector operations that `inst` becomes for a group, memory aside.
double OperationsInGroup(const llvm::Instruction& inst, const StackLoop& loop) {
  if (IsMove(inst) || loop.StreamOf(inst) != nullptr) return 0;
  if (inst.isTerminator()) return 1;
  if (IsReduction(inst))
    return static_cast<double>(ElementCount(WorkedOn(inst)));
  const auto* product = llvm::dyn_cast<MatrixMultiply>(&inst);
  return static_cast<double>(loop.live.at(&inst).count() *
                             (product != nullptr ? product->depth() : 1));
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
  least.core.splits_instructions |= target.core.may_split;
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
        LikelyInnerStep(ProductMeaning::Of(*product, false), target).IsDot())
      return 1;
    if (stream != nullptr)
      together += TransferCycles(stream->layout, stream->element, stream->step,
                                 judged_width, target);
    const double count = OperationsInGroup(*inst, loop);
    const double cost = count * CyclesPerVector(*inst, target);
    const llvm::Value& value = WorkedOn(*inst);
    const double whole = CyclesAlone(
        *inst, shapes.Of(&value).value_or(Shape{ElementCount(value), 1}),
        least);
    // The planner too can compute just a few elements of a product.
    alone += llvm::isa<MatrixMultiply>(inst) && !loop.live.at(inst).all()
                 ? std::min(cost, whole)
                 : whole;
    operations += count;
    together += cost;
  }
  return operations <= kMaxOperations &&
                 GroupSpillFactor(operations) * together < alone * judged_width
             ? width
             : 1;
}

}  // namespace matlower
