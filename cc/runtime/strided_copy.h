// Copies between strided arrays and dense buffers.

#ifndef MATLOWER_CC_RUNTIME_STRIDED_COPY_H_
#define MATLOWER_CC_RUNTIME_STRIDED_COPY_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"

namespace matlower {

inline constexpr int64_t kCacheLine = 64;

// Where the elements of one item lie, in the order that a dense copy has them.
class ItemLayout {
 public:
  // `element_size` is 1, 2, 4 or 8.
  explicit ItemLayout(int element_size)
      : element_size_(element_size), bytes_(element_size) {}

  // Adds an axis that varies faster than those before it.
  void AddAxis(int64_t extent, int64_t stride);

  int64_t bytes() const { return bytes_; }
  bool IsDense() const;

  // Copy `count` items, which lie `step` bytes apart in `array`. Neither
  // pointer need be aligned.
  void Gather(const char* array, int64_t step, int64_t count,
              char* buffer) const;
  void Scatter(const char* buffer, int64_t count, char* array,
               int64_t step) const;

  struct Axis {
    int64_t extent;
    int64_t stride;
  };

 private:
  template <typename Move>
  void Walk(Axis items, Move move) const;

  int element_size_;
  int64_t bytes_;
  absl::InlinedVector<Axis, 2> axes_;
};

// Copies without reading `to` into the cache first, or leaving it there.
void CopyPastCache(char* to, const char* from, int64_t bytes);
// Makes this thread's such copies visible to the others.
void FinishCopiesPastCache();

}  // namespace matlower

#endif  // MATLOWER_CC_RUNTIME_STRIDED_COPY_H_
