#include "cc/cost/work.h"

#include <algorithm>
#include <cstdint>

#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

double StoresOf(Shape result, int lanes, const Target& target) {
  return Stores(result.rows, UnitLanes(lanes, target), target) *
         static_cast<double>(result.cols);
}

}  // namespace

double Work::Cycles(const CoreModel& core, double latency) const {
  return std::max(
             {latency, multiplies / core.multiplies_per_cycle,
              (multiplies + adds + shuffles) / core.vector_operations_per_cycle,
              loads / core.loads_per_cycle, stores / core.stores_per_cycle,
              Instructions() / core.instructions_per_cycle}) +
         core.move_cycles * (loads + stores + shuffles + extra_moves);
}

double Work::StraightCycles(const CoreModel& core, double latency) const {
  return Cycles(core, latency * std::min(1.0, Instructions() /
                                                  core.instructions_in_flight));
}

double Ceil(int64_t count, int64_t unit) {
  return static_cast<double>(llvm::divideCeilSigned(count, unit));
}

int UnitLanes(int lanes, const Target& target) {
  return target.core.double_pumped ? std::max(1, lanes / 2) : lanes;
}

double Stores(int64_t rows, int unit, const Target& target) {
  if (target.HasMasksAndPermutes()) return Ceil(rows, unit);
  const int64_t whole = rows / unit;
  return static_cast<double>(
      whole + llvm::popcount(static_cast<uint64_t>(rows % unit)));
}

int SideOf(int lanes, const Target& target) {
  return std::max(1, lanes * 128 / std::max(128, target.vector_bits));
}

Work ReadTransposing(Shape shape, int used, int lanes, const Target& target) {
  const int side = SideOf(lanes, target);
  const auto cols = static_cast<double>(shape.cols);
  const double pieces = Ceil(shape.rows, side);
  const double joins = pieces - Ceil(shape.rows, used);
  return {
      .shuffles = cols * (Ceil(shape.rows, UnitLanes(lanes, target)) *
                              llvm::Log2_32(side) +
                          joins * (target.core.splits_instructions ? 2 : 1)),
      .loads = cols * pieces};
}

double CopyCycles(Shape result, int lanes, const Target& target) {
  return StoresOf(result, lanes, target) / target.core.stores_per_cycle;
}

double TransposeCycles(Shape result, int lanes, const Target& target) {
  Work work = ReadTransposing(result, lanes, lanes, target);
  work.stores = StoresOf(result, lanes, target);
  return work.Cycles(target.core) + target.core.loop_cycles;
}

}  // namespace matlower
