// Whether each statement of a nest can do all its trips before the next starts.

#ifndef MATLOWER_CC_RAISE_DEPENDENCES_H_
#define MATLOWER_CC_RAISE_DEPENDENCES_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cc/raise/nest.h"

namespace matlower::raising {

// The accesses whose addresses are constant distances apart.
struct Array {
  const llvm::SCEV* base = nullptr;
  // The bytes that they span, counted from the base.
  int64_t begin = 0;
  int64_t end = 0;
  bool is_written = false;
};

struct Dependences {
  std::vector<Array> arrays;
  // For each access, its array and where in that its first trip is.
  struct Place {
    int array;
    int64_t offset;
  };
  std::vector<Place> places;
  // The pairs of arrays that must be found apart at run time.
  std::vector<std::pair<int, int>> tests;
};

// An error's message completes "not raised:".
absl::StatusOr<Dependences> FindDependences(const Nest& nest,
                                            const NestAnalyses& analyses);

}  // namespace matlower::raising

#endif  // MATLOWER_CC_RAISE_DEPENDENCES_H_
