#include "cc/cost/work.h"

#include <algorithm>
#include <cstdint>

#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

// A core with two vector multipliers and two load ports: close enough to Zen,
// recent Intel and Neoverse to rank kernels. The figures were fitted to some
// thousands of kernels for 180 shapes, timed on Zen 1.
constexpr double kMultipliesPerCycle = 2;
constexpr double kVectorOperationsPerCycle = 2.5;
constexpr double kLoadsPerCycle = 2;
constexpr double kInstructionsPerCycle = 5;
constexpr double kInstructionsInFlight = 200;
// Loads, stores and shuffles never hide completely behind the arithmetic.
constexpr double kMovePenalty = 0.15;

}  // namespace

double Work::Cycles(double latency) const {
  return std::max({latency, multiplies / kMultipliesPerCycle,
                   (multiplies + adds + shuffles) / kVectorOperationsPerCycle,
                   loads / kLoadsPerCycle, stores,
                   Instructions() / kInstructionsPerCycle}) +
         kMovePenalty * (loads + stores + shuffles + extra_moves);
}

double Work::StraightCycles(double latency) const {
  return Cycles(latency *
                std::min(1.0, Instructions() / kInstructionsInFlight));
}

double Ceil(int64_t count, int64_t unit) {
  return static_cast<double>(llvm::divideCeilSigned(count, unit));
}

bool MultipliesSeparately(const Product& product, const Target& target) {
  return product.inner == InnerStep::kMultiplyAdd ||
         product.inner == InnerStep::kPmaddwd ||
         (product.inner == InnerStep::kFusedMultiplyAdd && !target.fma);
}

int UnitLanes(int lanes, const Target& target) {
  return target.double_pumped ? std::max(1, lanes / 2) : lanes;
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

Work ReadAcross(Shape shape, int used, int lanes, const Target& target) {
  const int side = SideOf(lanes, target);
  const auto cols = static_cast<double>(shape.cols);
  const double pieces = Ceil(shape.rows, side);
  const double joins = pieces - Ceil(shape.rows, used);
  return {.shuffles = cols * (Ceil(shape.rows, UnitLanes(lanes, target)) *
                                  llvm::Log2_32(side) +
                              joins * (target.splits_instructions ? 2 : 1)),
          .loads = cols * pieces};
}

double CopyCycles(Shape result, int lanes, const Target& target) {
  return Stores(result.rows, UnitLanes(lanes, target), target) *
         static_cast<double>(result.cols);
}

double TransposeCycles(Shape result, int lanes, const Target& target) {
  Work work = ReadAcross(result, lanes, lanes, target);
  work.stores = CopyCycles(result, lanes, target);
  return work.Cycles() + kCyclesPerLoop;
}

}  // namespace matlower
