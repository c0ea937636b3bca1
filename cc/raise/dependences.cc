#include "cc/raise/dependences.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Support/MathExtras.h"

namespace matlower::raising {
namespace {

constexpr size_t kMaxTests = 16;

struct Interval {
  int64_t low = 0;
  int64_t high = 0;
};

// A sum of bounded integer unknowns, each times a coefficient.
class LinearSum {
 public:
  void Add(int64_t coefficient, Interval unknown) {
    if (coefficient == 0) return;
    if (coefficient < 0) unknown = {-unknown.high, -unknown.low};
    Interval& merged = unknowns_[std::abs(coefficient)];
    merged = {merged.low + unknown.low, merged.high + unknown.high};
  }

  // It is true too if the search runs out of budget.
  bool MayLieIn(Interval target) const {
    Interval reach;
    for (const auto& [coefficient, unknown] : unknowns_) {
      reach.low += coefficient * unknown.low;
      reach.high += coefficient * unknown.high;
    }
    int budget = 4096;
    return Search(unknowns_.begin(), reach, target, budget);
  }

 private:
  using Unknowns = std::map<int64_t, Interval, std::greater<>>;

  // The largest coefficient comes first, as it leaves few values to try.
  bool Search(Unknowns::const_iterator next, Interval reach, Interval target,
              int& budget) const {
    if (reach.high < target.low || target.high < reach.low) return false;
    if (next == unknowns_.end() || --budget < 0) return true;
    const auto [coefficient, unknown] = *next++;
    reach = {reach.low - coefficient * unknown.low,
             reach.high - coefficient * unknown.high};
    const int64_t last =
        std::min(unknown.high,
                 llvm::divideFloorSigned(target.high - reach.low, coefficient));
    for (int64_t value = std::max(
             unknown.low,
             llvm::divideCeilSigned(target.low - reach.high, coefficient));
         value <= last; ++value) {
      const int64_t part = coefficient * value;
      if (Search(next, reach, {target.low - part, target.high - part}, budget))
        return true;
    }
    return false;
  }

  Unknowns unknowns_;
};

// Whether `second`, which is later in the source and starts `distance` bytes
// on, touches in an earlier trip what `first` touches in a later one.
bool RunsBackwards(const ArrayAccess& first, const ArrayAccess& second,
                   int64_t distance, const PerDim& trips) {
  const DimSet common = first.loops & second.loops;
  for (int carrier = 0; carrier < kMaxDims; ++carrier) {
    if ((common & Only(carrier)) == 0) continue;
    // The first's address less the second's.
    LinearSum gap;
    for (int dim = 0; dim < kMaxDims; ++dim) {
      const int64_t a = first.address.steps[dim];
      const int64_t b = second.address.steps[dim];
      const int64_t last = trips[dim] - 1;
      if (dim == carrier) {
        gap.Add(a - b, {0, last - 1});
        gap.Add(a, {1, last});
      } else if (dim < carrier && (common & Only(dim)) != 0) {
        gap.Add(a - b, {0, last});
      } else {
        gap.Add(a, {0, last});
        gap.Add(-b, {0, last});
      }
    }
    if (gap.MayLieIn({distance - first.element_bytes + 1,
                      distance + second.element_bytes - 1}))
      return true;
  }
  return false;
}

Interval BytesOf(const ArrayAccess& access, int64_t offset,
                 const PerDim& trips) {
  const auto [down, up] = access.address.Reach(trips);
  return {offset + down, offset + up + access.element_bytes};
}

void GroupIntoArrays(const Nest& nest, llvm::ScalarEvolution& evolution,
                     Dependences& result) {
  for (const ArrayAccess& access : nest.accesses) {
    std::optional<Dependences::Place> place;
    for (const auto [index, array] : llvm::enumerate(result.arrays)) {
      const auto* distance = llvm::dyn_cast<llvm::SCEVConstant>(
          evolution.getMinusSCEV(access.address.base, array.base));
      if (distance != nullptr && distance->getAPInt().isSignedIntN(40))
        place = {static_cast<int>(index), distance->getAPInt().getSExtValue()};
    }
    if (!place) {
      place = {static_cast<int>(result.arrays.size()), 0};
      result.arrays.push_back({.base = access.address.base});
    }
    result.places.push_back(*place);
    Array& array = result.arrays[place->array];
    const Interval bytes = BytesOf(access, place->offset, nest.space.trips);
    array.begin = std::min(array.begin, bytes.low);
    array.end = std::max(array.end, bytes.high);
    array.is_written |= access.is_store;
  }
}

bool MayAlias(const ArrayAccess& a, const ArrayAccess& b,
              const NestAnalyses& analyses) {
  const auto object = [&](const ArrayAccess& access) {
    return llvm::dyn_cast<llvm::SCEVUnknown>(
        analyses.evolution.getPointerBase(access.address.base));
  };
  return object(a) == nullptr || object(b) == nullptr ||
         !analyses.aliases.isNoAlias(llvm::MemoryLocation::getBeforeOrAfter(
                                         object(a)->getValue(), a.tags),
                                     llvm::MemoryLocation::getBeforeOrAfter(
                                         object(b)->getValue(), b.tags));
}

}  // namespace

absl::StatusOr<Dependences> FindDependences(const Nest& nest,
                                            const NestAnalyses& analyses) {
  Dependences result;
  GroupIntoArrays(nest, analyses.evolution, result);
  for (const auto [later, second] : llvm::enumerate(nest.accesses)) {
    for (size_t earlier = 0; earlier < later; ++earlier) {
      const ArrayAccess& first = nest.accesses[earlier];
      if ((!first.is_store && !second.is_store) || first.stays ||
          std::cmp_equal(second.updates, earlier))
        continue;
      const Dependences::Place a = result.places[earlier];
      const Dependences::Place b = result.places[later];
      if (a.array == b.array) {
        const PerDim& trips = nest.space.trips;
        const Interval x = BytesOf(first, a.offset, trips);
        const Interval y = BytesOf(second, b.offset, trips);
        if (x.low < y.high && y.low < x.high &&
            RunsBackwards(first, second, b.offset - a.offset, trips))
          return absl::InvalidArgumentError(
              "a trip uses or overwrites what an earlier one stored or read");
        continue;
      }
      const std::pair<int, int> test = std::minmax(a.array, b.array);
      if (!llvm::is_contained(result.tests, test) &&
          MayAlias(first, second, analyses))
        result.tests.push_back(test);
    }
  }
  if (result.tests.size() > kMaxTests) {
    return absl::InvalidArgumentError(
        "too many of its arrays may overlap; declare them restrict");
  }
  return result;
}

}  // namespace matlower::raising
