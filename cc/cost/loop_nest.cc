#include "cc/cost/loop_nest.h"

#include <algorithm>
#include <cstdint>

#include "cc/cost/work.h"
#include "llvm/ADT/bit.h"

namespace matlower {
namespace {

// LLVM unrolls a sum of up to this many terms.
constexpr int64_t kMaxUnrolledDepth = 4;
// Adding up the lanes of a sum.
constexpr double kReductionCycles = 3;

// Where the result may overlap an operand, LLVM keeps nothing in registers, and
// either stays scalar or tests the addresses in the innermost loop.
constexpr double kOverlapSlowdown = 2;

// Memory whose elements are all apart, which takes an access for each.
bool IsScattered(const Matrix& matrix) {
  return matrix.home == Home::kInPlace && matrix.shape.rows == 1 &&
         !matrix.IsDense();
}

// One multiply-add, of scalars or of vectors, with its two loads.
double TermCycles(double stores, const Target& target) {
  return Work{.multiplies = 1,
              .adds = target.fma ? 0.0 : 1.0,
              .loads = 2,
              .stores = stores}
      .Cycles(target.core);
}

double CyclesIfApart(const SumLoops& loops, const Target& target) {
  const double terms =
      static_cast<double>(loops.sums) * static_cast<double>(loops.depth);
  const double scalar = TermCycles(/*stores=*/0, target) * terms;
  const double vector_term = TermCycles(/*stores=*/1, target);
  const int64_t lanes = UnitLanes(loops.lanes, target);
  const bool is_unrolled = loops.depth <= kMaxUnrolledDepth;
  // Runs of two or four sums then share a register, which a kernel's don't.
  if (is_unrolled && !loops.may_overlap && (loops.run == 2 || loops.run == 4))
    return vector_term * terms / static_cast<double>(lanes);
  if (!loops.is_contiguous || (loops.is_depth_inner && !loops.may_reorder))
    return scalar;
  // What is left of the innermost loop takes ever narrower vectors.
  const int64_t vectors =
      loops.inner_trips / lanes +
      llvm::popcount(static_cast<uint64_t>(loops.inner_trips % lanes));
  return std::min(scalar, terms / static_cast<double>(loops.inner_trips) *
                              (vector_term * static_cast<double>(vectors) +
                               (loops.is_depth_inner ? kReductionCycles : 0)));
}

}  // namespace

double LoopCycles(const SumLoops& loops, const Target& target) {
  return CyclesIfApart(loops, target) *
         (loops.may_overlap ? kOverlapSlowdown : 1);
}

double PlanCycles(const Plan& plan) {
  double cycles = 0;
  for (const Step& step : plan.steps) {
    int64_t scattered = 0;
    if (step.result != kNone && IsScattered(plan.matrices[step.result]))
      scattered += step.shape().size();
    for (const Node& node : step.nodes) {
      // A product takes its right operand an element at a time anyway.
      if (node.kind == Node::Kind::kRead && node.role != Role::kRhs &&
          IsScattered(plan.MatrixOf(node)))
        scattered += node.access.extent.size();
    }
    cycles += step.cycles +
              plan.target.core.scalar_cycles * static_cast<double>(scattered);
  }
  return cycles;
}

double OverlapTestCycles(size_t tests) { return static_cast<double>(tests); }

}  // namespace matlower
