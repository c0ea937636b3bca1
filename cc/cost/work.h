// Counts of operations, and the cycles that a core takes for them.

#ifndef MATLOWER_CC_COST_WORK_H_
#define MATLOWER_CC_COST_WORK_H_

#include <cstdint>
#include <limits>

#include "cc/ir/matrix_ops.h"
#include "cc/target/target.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace matlower {

inline constexpr int64_t kLineBytes = 64;
// A loop's counter and branch, in each trip.
inline constexpr double kLoopInstructions = 2;
// What a core that splits instructions adds for a full-width broadcast, and to
// clear and store a full-width sum.
inline constexpr double kMovesPerSplitBroadcast = 1.2;
inline constexpr double kMovesPerSplitSum = 3;

// Operations as the core counts them: a double-pumped one is two, and so is a
// load that straddles two cache lines.
struct Work {
  double multiplies = 0;
  double adds = 0;
  double shuffles = 0;
  double loads = 0;
  double stores = 0;
  double others = 0;
  // Moves that the back end adds to those above.
  double extra_moves = 0;
  double l2_lines = 0;
  // These are cycles: of waiting for dependent operations, during which the
  // others go on, and of waiting in which nothing does.
  double latency = 0;
  double stalls = 0;

  double Instructions() const {
    return multiplies + adds + shuffles + loads + stores + others;
  }
  void Add(const Work& other, double times = 1);
  double Cycles(const CoreModel& core) const;
  // The latency that is left of a `chain` of that many cycles, if the next
  // stretch of such work starts as soon as the core sees it.
  double Unhidden(double chain, const CoreModel& core) const;
};

double Ceil(int64_t count, int64_t unit);

// Cuts `total` into pieces of `most` and a rest, and visits each size with its
// count.
void ForEachSize(int64_t total, int64_t most,
                 llvm::function_ref<void(int64_t size, int64_t count)> visit);

// Below, `lanes` are those of a full register. A stride of 0 stands for memory
// whose layout suits the access.

int64_t LaneBytes(int lanes, const Target& target);

// How many lanes one pass through a vector unit takes.
int UnitLanes(int lanes, const Target& target);

// The stores for a column, whose last rows are stored in pieces.
double Stores(int64_t rows, int unit, const Target& target);

// The lanes in 128 bits.
int SideOf(int lanes, const Target& target);
// The side of the squares that fill whole registers from memory.
int TransposedSideOf(int lanes, const Target& target);

// If it `may_overrun`, a column's last register reads on into the next column.
Work ReadColumns(Shape shape, int lanes, const Target& target,
                 int64_t stride_bytes, bool may_overrun);

// The work of reading `shape`, whose rows are contiguous, into columns of
// `used` lanes: a load for each stretch of a row, and a shuffle network.
Work ReadTransposing(
    Shape shape, int used, int lanes, const Target& target,
    int64_t stride_bytes = 0,
    int64_t cols_at_once = std::numeric_limits<int64_t>::max());

// If it `is_contiguous`, each column ends where the next one starts.
Work WriteColumns(Shape shape, int lanes, const Target& target,
                  int64_t stride_bytes, bool is_contiguous);

double TransposeCycles(Shape result, int lanes, const Target& target);
double CopyCycles(Shape result, int lanes, const Target& target);

}  // namespace matlower

#endif  // MATLOWER_CC_COST_WORK_H_
