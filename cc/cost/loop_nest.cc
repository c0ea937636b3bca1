#include "cc/cost/loop_nest.h"

#include <algorithm>
#include <cstdint>

#include "cc/cost/work.h"
#include "llvm/ADT/bit.h"

namespace matlower {
namespace {

// A scalar term takes two loads and a multiply-add.
constexpr double kScalarTermCycles = 0.6;
// A vector of terms takes those, and often a store.
constexpr double kVectorTermCycles = 1;
// LLVM unrolls a sum of up to this many terms.
constexpr int64_t kMaxUnrolledDepth = 4;
// Adding up the lanes of a sum.
constexpr double kReductionCycles = 3;

// Memory whose elements are all apart, which takes an access for each.
bool IsScattered(const Matrix& matrix) {
  return matrix.home == Home::kInPlace && matrix.shape.rows == 1 &&
         !matrix.IsDense();
}

}  // namespace

double LoopCycles(const SumLoops& loops, const Target& target) {
  const double terms =
      static_cast<double>(loops.sums) * static_cast<double>(loops.depth);
  const double scalar = kScalarTermCycles * terms;
  const int64_t lanes = UnitLanes(loops.lanes, target);
  const bool is_unrolled = loops.depth <= kMaxUnrolledDepth;
  // Runs of two or four sums then share a register, which a kernel's don't.
  if (is_unrolled && (loops.run == 2 || loops.run == 4))
    return kVectorTermCycles * terms / static_cast<double>(lanes);
  if (!loops.is_contiguous || (loops.is_depth_inner && !loops.may_reorder))
    return scalar;
  // What is left of the innermost loop takes ever narrower vectors.
  const int64_t vectors =
      loops.inner_trips / lanes +
      llvm::popcount(static_cast<uint64_t>(loops.inner_trips % lanes));
  return std::min(scalar,
                  terms / static_cast<double>(loops.inner_trips) *
                      (kVectorTermCycles * static_cast<double>(vectors) +
                       (loops.is_depth_inner ? kReductionCycles : 0)));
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
