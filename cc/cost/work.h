// The core that the cost model assumes, and what some work takes on it.

#ifndef MATLOWER_CC_COST_WORK_H_
#define MATLOWER_CC_COST_WORK_H_

#include <cstdint>

#include "cc/ir/matrix_ops.h"
#include "cc/plan/plan.h"
#include "cc/target/target.h"

namespace matlower {

inline constexpr double kAccumulateLatency = 4;
inline constexpr double kLoopInstructions = 2;
// To enter and leave a loop.
inline constexpr double kCyclesPerLoop = 3;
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
  double Cycles(double latency = 0) const;
  // For a block with no loop. Short ones overlap, which hides their latency.
  double StraightCycles(double latency) const;
};

double Ceil(int64_t count, int64_t unit);

// Whether a product needs a register before it is added to its sum.
bool MultipliesSeparately(const Product& product, const Target& target);

// How many lanes one pass through a vector unit takes, of a full register's.
int UnitLanes(int lanes, const Target& target);

// For a column, whose last rows are stored in pieces.
double Stores(int64_t rows, int unit, const Target& target);

// The lanes in 128 bits, of a full register's.
int SideOf(int lanes, const Target& target);

// To read `shape` across into registers of `used` lanes: a load for each 128
// bits, and a shuffle network.
Work ReadAcross(Shape shape, int used, int lanes, const Target& target);

double TransposeCycles(Shape result, int lanes, const Target& target);
double CopyCycles(Shape result, int lanes, const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_COST_WORK_H_
