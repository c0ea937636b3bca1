// The vector kernels that could compute a product, and the cycles of each.

#ifndef MATLOWER_CC_COST_DENSE_PRODUCT_H_
#define MATLOWER_CC_COST_DENSE_PRODUCT_H_

#include <cstdint>

#include "cc/plan/plan.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace matlower {

// A product of up to this many vector multiplies has no loop.
inline constexpr int64_t kMaxStraightMultiplies = 40;

// All that the cost of a product depends on. It names no IR, so a stage can ask
// about a product that it has yet to make.
struct ProductProblem {
  // Fills in the first five fields, and the last.
  static ProductProblem Of(const ProductMeaning& meaning,
                           const InnerStep& inner, Shape result, int lanes);

  Shape result;
  int64_t depth = 0;
  // These are the lanes of a full register.
  int lanes = 1;
  InnerStep inner;
  bool may_reorder = false;
  // Its multiplies and adds may be fused, but need not be.
  bool may_unfuse = false;
  // Each run waits for the one before, so nothing hides its latency.
  bool is_on_chain = false;

  // A column of the left operand is scattered, so that it takes transposing.
  bool lhs_is_strided = false;
  bool rhs_is_strided = false;
  // Both operands are contiguous along k.
  bool lies_along_depth = false;
  // A plain load of the right operand gives a broadcast.
  bool rhs_is_broadcast = false;
  // Each column of the right operand then takes an address register.
  bool rhs_has_run_time_stride = false;
  // The result goes where that operand is. It then goes through scratch memory,
  // unless a block is all of some rows, or of some columns.
  bool overwrites_lhs = false;
  bool overwrites_rhs = false;
  // The most lanes that a packed panel may have, or 0 for any number.
  int64_t max_panel_lanes = 0;

  // The bytes from one run of elements to the next, or 0 if the plan will
  // choose them.
  int64_t lhs_stride_bytes = 0;
  int64_t result_stride_bytes = 0;

  // Whether each term needs a register before it is added to its sum.
  bool MultipliesSeparately(const Target& target) const;
};

using KernelVisitor = llvm::function_ref<void(const KernelChoice&)>;

// Visits every kernel that fits the register file. There is at least one.
void ForEachKernel(const ProductProblem& problem, const Target& target,
                   KernelVisitor visit);

// The first of the kernels that `list` visits with the fewest cycles.
KernelChoice Fastest(llvm::function_ref<void(KernelVisitor)> list);
KernelChoice BestKernel(const ProductProblem& problem, const Target& target);

// Visits the kernels that are straight code on `registers`, which hold all of
// the result, and those that have fewer columns to a register.
void ForEachRegisterKernel(const ProductProblem& problem, Blocking registers,
                           const Target& target, KernelVisitor visit);

// Whether a product in these registers takes so few multiplies that straight
// code beats any of the kernels above.
bool IsShortProduct(Shape result, int64_t depth, const Blocking& blocking);

// For a product with no loop whose registers may hold several columns, the
// cycles of each k. Several columns save multiplies, but each multiply that
// remains takes a shuffle where it would have had a broadcast from memory.
// Unless `lhs_repeats_as_loaded`, the left operand takes one too.
double CyclesPerTerm(Shape result, const Blocking& blocking,
                     bool lhs_repeats_as_loaded, const CoreModel& core);

// How many steps of k it takes to keep the multipliers busy, and into how many
// independent sums to split `steps` of them where their order is free.
int StepsInFlight(int64_t accumulators, const CoreModel& core);
int PartialSums(int64_t accumulators, int64_t steps, const CoreModel& core,
                bool is_on_chain = false);

// Below, `sums` counts the registers of a block.

// The registers that it takes while a shuffle network gives `steps` of k.
int64_t LiveWhileTransposing(Shape sums, int64_t steps);

// The steps of k in one trip of its loop. `side` is that of the squares in
// which it transposes the left operand, or else 1.
int StepsPerTrip(Shape sums, int64_t side, bool reads_rhs_in_vectors,
                 const Target& target);

// The cycles to copy the result into place, if blocks of that shape can't go
// straight there.
double CopyBackCycles(const ProductProblem& problem, Shape block,
                      const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_COST_DENSE_PRODUCT_H_
