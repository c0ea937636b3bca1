// The one cost model for product kernels.

#ifndef MATLOWER_CC_COST_DENSE_PRODUCT_H_
#define MATLOWER_CC_COST_DENSE_PRODUCT_H_

#include "cc/plan/plan.h"

namespace matlower {

// What decides a product's kernel, beside its depth and inner step.
struct Problem {
  Shape result;
  // Of a full register.
  int lanes = 1;
  // A column of the left operand is scattered, so that it takes transposing.
  bool lhs_is_across = false;
  // Both operands are contiguous along k.
  bool lies_along_depth = false;
  // The result goes where that operand is. It then takes a detour, unless a
  // block is all of some rows, or of some columns.
  bool overwrites_lhs = false;
  bool overwrites_rhs = false;
};

struct Kernel {
  Schedule schedule = Schedule::kLoop;
  Shape block;
  int lanes = 1;
  bool packs_lhs = false;
  // An estimate, good for comparing with the others here.
  double cycles = 0;
};

// The kernel with the fewest cycles, edges and packing included, among those
// that fit the register file.
Kernel BestKernel(const Problem& problem, const Product& product,
                  const Target& target);

// How many steps of k it takes to keep two multipliers busy, and into how many
// independent sums to split `steps` of them where their order is free.
int StepsInFlight(int64_t accumulators);
int PartialSums(int64_t accumulators, int64_t steps);

// To copy the result into place, if blocks of that shape can't go straight
// there.
double DetourCycles(const Problem& problem, Shape block, const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_COST_DENSE_PRODUCT_H_
