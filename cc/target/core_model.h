// What one core can do in a cycle. Every cost rule reads its figures from here.

#ifndef MATLOWER_CC_TARGET_CORE_MODEL_H_
#define MATLOWER_CC_TARGET_CORE_MODEL_H_

#include <cstdint>

namespace matlower {

// The defaults serve where no one core is named, as with x86-64-v3. They
// describe a core with two vector multipliers and two load ports.
struct CoreModel {
  // Throughputs, in operations on a full vector unit.
  double multiplies_per_cycle = 2;
  double vector_operations_per_cycle = 2.5;
  double loads_per_cycle = 2;
  double stores_per_cycle = 1;
  double instructions_per_cycle = 5;
  // How far ahead the core looks for independent work.
  double instructions_in_flight = 200;
  // A store that is this many stores back has most likely reached the cache.
  int64_t stores_in_flight = 64;

  // The cycles from one multiply-add to the next on the same sum.
  double accumulate_latency = 4;
  // The same for an add. Where that is shorter, a sum that waits for each of
  // its terms is faster unfused.
  double add_latency = 4;
  // What a shuffle adds to a chain if it crosses 128-bit lanes.
  double permute_latency = 3;
  // The throughput of a vector division or square root.
  double division_cycles = 4;
  // Work on single elements, which mostly waits for the operation before it.
  double scalar_cycles = 1;
  // A shuffle beside multiplies. It costs more where they share their units.
  double shuffle_cycles = 0.3;
  // Loads, stores and shuffles never hide completely behind the arithmetic, so
  // each adds this much.
  double move_cycles = 0.15;
  // What a store adds besides.
  double store_cycles = 0;
  // A block's stores come all at once. Each adds this much, but for the first
  // few.
  double queued_store_cycles = 0;
  double hidden_stores = 12;
  // What a column of a block adds if it shares a cache line with the next
  // block.
  double split_store_cycles = 0;
  // Storing a register and loading it back.
  double spill_cycles = 0.6;
  // What each sum adds in the block at the right edge, whose code is its own.
  double edge_cycles = 0;
  // The throughput of cache lines from the L2.
  double l2_line_cycles = 1;
  // The busiest unit sets the pace, but the next busiest gets in its way for
  // this share of its own time.
  double contention = 0;
  // How far a kernel's packing and its blocks hide each other's work, from 0
  // to 1.
  double overlap = 0;
  // Entering and leaving a loop.
  double loop_cycles = 3;
  // Loading a vector from memory that scalars have just been stored to.
  double forwarding_stall_cycles = 12;

  // What an operand may take of each data cache and still stay there.
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 256 << 10;

  // A full-width operation takes two passes through half-width units, so a
  // half-width one costs half as much.
  bool double_pumped = false;
  // The operation is decoded as two as well, so half-width broadcasts are
  // cheaper.
  bool splits_instructions = false;
  // No CPU is named, and some at this level have only half-width units. Wide
  // registers are then used only where they don't lose on those.
  bool may_split = false;

  // A scatter takes longer than the scalar stores that it stands for.
  bool scatters_slowly = false;

  // How many independent sums keep the multipliers busy.
  int64_t SumsInFlight() const {
    return static_cast<int64_t>(multiplies_per_cycle * accumulate_latency);
  }
};

}  // namespace matlower

#endif  // MATLOWER_CC_TARGET_CORE_MODEL_H_
