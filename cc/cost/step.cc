#include "cc/cost/step.h"

#include <algorithm>
#include <cstdint>

#include "cc/cost/dense_product.h"
#include "cc/cost/instruction.h"
#include "cc/cost/work.h"
#include "cc/plan/registers.h"
#include "cc/plan/sparse_terms.h"
#include "llvm/ADT/STLExtras.h"

namespace matlower {
namespace {

// The multiply-adds that the product needs, each in a lane of a full register.
double PeakOfProduct(const Step& step, const Target& target) {
  const Product& product = *step.product;
  const ProductProblem problem =
      ProductProblem::Of(product.meaning, product.kernel.inner, step.shape(),
                         target.Lanes(product.meaning.element()));
  double terms = static_cast<double>(problem.result.size() * problem.depth) /
                 (UnitLanes(problem.lanes, target) * problem.inner.group);
  if (const SparseOperand* sparse = product.sparse()) {
    terms *= static_cast<double>(llvm::count_if(
                 sparse->scalars,
                 [](llvm::Value* scalar) { return !IsZero(scalar); })) /
             static_cast<double>(sparse->shape.size());
  }
  return std::max(terms / target.core.multiplies_per_cycle,
                  (problem.MultipliesSeparately(target) ? 2 : 1) * terms /
                      target.core.vector_operations_per_cycle);
}

void EstimateCompute(const Plan& plan, Step& step) {
  const Target& target = plan.target;
  const Shape shape = step.shape();
  const Matrix& result = plan.matrices[step.result];
  const int lanes = target.Lanes(result.element);
  const double vectors = Ceil(shape.rows, std::min(step.blocking.lanes,
                                                   UnitLanes(lanes, target))) *
                         Ceil(shape.cols, step.blocking.columns_per_register);
  Work work;
  double cycles_per_vector = 0;
  for (const Node& node : step.nodes) {
    if (node.kind == Node::Kind::kLaneWise) {
      cycles_per_vector +=
          CyclesPerVector(*llvm::cast<llvm::Instruction>(node.value), target);
    }
    if (node.kind != Node::Kind::kRead || node.role != Role::kElementWise)
      continue;
    const Home home = plan.MatrixOf(node).home;
    if (home == Home::kSplat) continue;
    const Work read =
        node.access.IsStrided()
            ? ReadTransposing(shape, step.blocking.lanes, lanes, target)
            : Work{.loads = vectors};
    work.shuffles += read.shuffles;
    if (home != Home::kRegisters) work.loads += read.loads;
  }
  work.multiplies =
      cycles_per_vector * vectors * target.core.multiplies_per_cycle;
  step.peak_cycles = cycles_per_vector * static_cast<double>(shape.size()) /
                     UnitLanes(lanes, target);
  if (step.product) {
    step.peak_cycles += PeakOfProduct(step, target);
    step.cycles = step.product->alternatives[step.product->chosen].cycles;
  } else if (step.nodes.size() == 1 && step.nodes[0].access.IsStrided()) {
    step.cycles = TransposeCycles(shape, lanes, target);
    return;
  } else {
    work.stores = result.home == Home::kRegisters ? 0 : vectors;
    step.cycles = step.looped ? target.core.loop_cycles : 0;
  }
  step.cycles =
      std::max(step.cycles + work.Cycles(target.core), step.peak_cycles);
}

}  // namespace

void EstimateStep(const Plan& plan, Step& step) {
  if (step.copy_elided || step.tiles() != nullptr) return;
  const Target& target = plan.target;
  switch (step.kind) {
    case Step::Kind::kCompute:
      return EstimateCompute(plan, step);
    case Step::Kind::kExtract:
    case Step::Kind::kReduce:
      step.cycles =
          CyclesAlone(*step.source, step.nodes[0].access.extent, target);
      return;
    case Step::Kind::kShuffle:
      step.cycles =
          static_cast<double>(step.shape().size()) * target.core.scalar_cycles;
      return;
    case Step::Kind::kBitcast:
    case Step::Kind::kImport:
    case Step::Kind::kPack:
    case Step::Kind::kStridedCopy:
      step.cycles =
          CopyCycles(step.shape(),
                     target.Lanes(plan.matrices[step.result].element), target);
      for (const OuterLoop& loop : step.outer_loops)
        step.cycles *= static_cast<double>(loop.trips);
      return;
    case Step::Kind::kExport:
    case Step::Kind::kRelease:
      return;
  }
}

}  // namespace matlower
