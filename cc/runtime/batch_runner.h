// Runs a kernel over batches of matrices, wherever and however they lie.

#ifndef MATLOWER_CC_RUNTIME_BATCH_RUNNER_H_
#define MATLOWER_CC_RUNTIME_BATCH_RUNNER_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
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
  bool is_in_place;  // Each item of this result overlaps that of an input.
};

struct BatchOptions {
  double nanoseconds_per_item = 1;  // A rough guess, to size the work's shares.
  int max_threads = 0;              // 0: every core that the process may use.
};

// Runs `kernel` for each index of `shape`, which the operands broadcast to.
// Operands that are not as the kernel wants them pass through small buffers, so
// memory does not grow with the batch. Threads last only for the call, which
// keeps fork() safe. The calling thread asks `should_stop` every 50 ms or so.
//
// Returns what the kernel did, Cancelled, or ResourceExhausted.
absl::StatusOr<int32_t> RunBatch(BatchKernel kernel,
                                 absl::Span<const BatchOperand> operands,
                                 absl::Span<const int64_t> shape,
                                 const BatchOptions& options,
                                 absl::FunctionRef<bool()> should_stop);

}  // namespace matlower

#endif  // MATLOWER_CC_RUNTIME_BATCH_RUNNER_H_
