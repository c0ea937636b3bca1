// Runs a kernel over batches of matrices, wherever and however they lie.

#ifndef MATLOWER_CC_RUNTIME_BATCH_RUNNER_H_
#define MATLOWER_CC_RUNTIME_BATCH_RUNNER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace matlower {

// Computes `count` consecutive items. `data` has a pointer for each operand:
// to `count` dense items if it is batched, and else to one. A result overlaps
// no other operand. Returns 0, or the number of a failed check.
class BatchKernel {
 public:
  using Function = int32_t (*)(char* const* data, int64_t count);
  // Returned in place of a check.
  static constexpr int32_t kNoMemory = -1;
  static constexpr int32_t kFault = -2;
  static constexpr int32_t kInterrupted = -3;

  // A kernel that `allocates` may trap, which is caught.
  BatchKernel(Function function, size_t frame_bytes, bool allocates)
      : function_(function),
        frame_bytes_(frame_bytes),
        allocates_(allocates),
        is_plain_(frame_bytes <= kOrdinaryFrameBytes && !allocates) {}

  int32_t operator()(char* const* data, int64_t count) const {
    if (is_plain_) [[likely]] {
      return function_(data, count);
    }
    return CallWithCare(data, count);
  }

 private:
  // As much as any C function takes without asking.
  static constexpr size_t kOrdinaryFrameBytes = 4096;

  int32_t CallWithCare(char* const* data, int64_t count) const;

  Function function_;
  size_t frame_bytes_;
  bool allocates_;
  bool is_plain_;
};

// A strided array. The leading `batch_rank` axes broadcast as NumPy's do; the
// other `core_rank` axes are one item. No initialisers: calls keep many of
// these on the stack, and fill only those they need.
struct BatchOperand {
  char* data;
  const int64_t* shape;
  const int64_t* strides;  // In bytes.
  int batch_rank;
  int core_rank;
  int element_size;    // 1, 2, 4 or 8.
  bool is_transposed;  // The kernel wants an item's first axis fastest.
  bool is_result;
  bool is_written;  // It is an input that the kernel also writes.
  // This result may be written only once its item is done: it overlaps that
  // item's inputs, or the item may fail.
  bool is_deferred;
};

struct BatchOptions {
  double nanoseconds_per_item = 1;  // A rough guess, to size the work's shares.
  int max_threads = 0;              // 0: every core that the process may use.
  // The kernel takes one more operand, and puts each item's check in it as an
  // int32, so that a failing item does not stop the others.
  bool has_statuses = false;
  bool polls = false;  // The kernel itself calls `PollInterrupt`.
};

struct BatchOutcome {
  int32_t check = 0;  // The kernel's own, or else the first failing item's.
  std::vector<int64_t> failed_items;  // Counted in C order, and sorted.

  // Notes the failures among the items from `first` on.
  void AddStatuses(int64_t first, absl::Span<const int32_t> statuses);
};

// Runs `kernel` for each index of `shape`, which the operands broadcast to.
// Operands that are not as the kernel wants them pass through small buffers, so
// memory does not grow with the batch. Threads last only for the call, which
// keeps fork() safe. They call `PollInterrupt` between items.
BatchOutcome RunBatch(BatchKernel kernel,
                      absl::Span<const BatchOperand> operands,
                      absl::Span<const int64_t> shape,
                      const BatchOptions& options);

}  // namespace matlower

#endif  // MATLOWER_CC_RUNTIME_BATCH_RUNNER_H_
