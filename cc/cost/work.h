// Counts of operations, and the cycles that a core takes for them.

#ifndef MATLOWER_CC_COST_WORK_H_
#define MATLOWER_CC_COST_WORK_H_

#include <cstdint>

#include "cc/ir/matrix_ops.h"
#include "cc/target/target.h"

namespace matlower {

// A loop's counter and branch, in each trip.
inline constexpr double kLoopInstructions = 2;
// What a core that splits instructions adds for a full-width broadcast, and to
// clear and store a full-width sum.
inline constexpr double kMovesPerSplitBroadcast = 1.2;
inline constexpr double kMovesPerSplitSum = 3;

// Operations as the core counts them: a double-pumped one is two.
struct Work {
  double multiplies = 0;
  double adds = 0;
  double shuffles = 0;
  double loads = 0;
  double stores = 0;
  double others = 0;
  // Moves that the back end adds to those above.
  double extra_moves = 0;

  double Instructions() const {
    return multiplies + adds + shuffles + loads + stores + others;
  }
  // `latency` is the longest chain of dependent operations, in cycles.
  double Cycles(const CoreModel& core, double latency = 0) const;
  // This is the same for code with no loop. Short stretches of it overlap,
  // which hides their latency.
  double StraightCycles(const CoreModel& core, double latency) const;
};

double Ceil(int64_t count, int64_t unit);

// Below, `lanes` are those of a full register.

// How many lanes one pass through a vector unit takes.
int UnitLanes(int lanes, const Target& target);

// The stores for a column, whose last rows are stored in pieces.
double Stores(int64_t rows, int unit, const Target& target);

// The lanes in 128 bits.
int SideOf(int lanes, const Target& target);

// The work of reading `shape`, whose rows are contiguous, into columns of
// `used` lanes: a load for each 128 bits, and a shuffle network.
Work ReadTransposing(Shape shape, int used, int lanes, const Target& target);

double TransposeCycles(Shape result, int lanes, const Target& target);
double CopyCycles(Shape result, int lanes, const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_COST_WORK_H_
