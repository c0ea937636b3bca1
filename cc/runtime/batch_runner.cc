#include "cc/runtime/batch_runner.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <thread>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "cc/runtime/call_stack.h"
#include "cc/runtime/fault_recovery.h"
#include "cc/runtime/strided_copy.h"

namespace matlower {
namespace {

// Threads take work in shares of about this long, and starting a thread pays
// once there are a few shares for it.
constexpr double kShareNanoseconds = 100'000;
constexpr int64_t kSharesPerThread = 2;
constexpr std::chrono::milliseconds kPollInterval{50};
// All the buffers of a thread together: half of a small L1 cache.
constexpr int64_t kBufferBytes = 16 << 10;
// More than one core's share of any cache. The C library can't tell that: it
// gives the sum for a socket.
constexpr int64_t kUncachedBytes = 48 << 20;
// In bytes for each estimated nanosecond. Below it, an extra copy only costs.
constexpr double kMemoryBoundRate = 20;

using Extents = absl::InlinedVector<int64_t, 4>;

// One operand's way through the batch.
struct Route {
  char* data;
  ItemLayout item;
  bool is_batched;
  bool is_result;
  Extents strides;             // Along each of the job's axes.
  int64_t buffer_offset = -1;  // Negative if the kernel uses it where it is.
  bool bypasses_cache = false;

  bool is_buffered() const { return buffer_offset >= 0; }
};

Route RouteOf(const BatchOperand& operand) {
  ItemLayout item(operand.element_size);
  for (int i = 0; i < operand.core_rank; ++i) {
    const int axis = operand.batch_rank +
                     (operand.is_transposed ? operand.core_rank - 1 - i : i);
    item.AddAxis(operand.shape[axis], operand.strides[axis]);
  }
  return {.data = operand.data,
          .item = item,
          .is_batched = operand.batch_rank > 0,
          .is_result = operand.is_result,
          .strides = {}};
}

// The operand's stride along the axis that is `from_end` before the batch's
// end.
int64_t BroadcastStride(const BatchOperand& operand, int from_end) {
  const int axis = operand.batch_rank - from_end;
  return axis < 0 || operand.shape[axis] == 1 ? 0 : operand.strides[axis];
}

bool IsAligned(const Route& route, int element_size) {
  auto bits = reinterpret_cast<intptr_t>(route.data);
  for (const int64_t stride : route.strides) bits |= stride;
  return (bits & (element_size - 1)) == 0;
}

// Whole multiples of 16 leave no remainder to a kernel that takes several tiny
// items at once.
int64_t WholeGroups(int64_t items) {
  return items > 16 ? items / 16 * 16 : std::max<int64_t>(items, 1);
}

int UsableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) {
    return CPU_COUNT(&cores);
  }
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

// The work that the threads of one call share.
class Job {
 public:
  Job(BatchKernel kernel, absl::Span<const BatchOperand> operands,
      absl::Span<const int64_t> shape, double nanoseconds_per_item)
      : kernel_(kernel) {
    for (const BatchOperand& operand : operands) {
      routes_.push_back(RouteOf(operand));
    }
    MergeAxes(operands, shape);
    PlaceBuffers(operands, nanoseconds_per_item);
    share_ = WholeGroups(
        static_cast<int64_t>(kShareNanoseconds / nanoseconds_per_item));
  }

  int64_t shares() const { return (total_ + share_ - 1) / share_; }
  bool is_finished() const { return next_ >= total_; }
  int32_t failed_check() const { return failed_check_; }

  // Takes shares until none is left. Returns false if `should_stop` ended it.
  // A thread that gets no memory for its buffers leaves the work to the others.
  bool Work(absl::FunctionRef<bool()> should_stop) {
    const std::unique_ptr<char, decltype(&std::free)> buffers(
        buffer_bytes_ == 0
            ? nullptr
            : static_cast<char*>(std::aligned_alloc(kCacheLine, buffer_bytes_)),
        &std::free);
    if (buffer_bytes_ != 0 && buffers == nullptr) return true;
    for (const Route& route : routes_) {
      if (route.is_buffered() && !route.is_batched && !route.is_result) {
        route.item.Gather(route.data, 0, 1,
                          buffers.get() + route.buffer_offset);
      }
    }
    while (true) {
      const int64_t begin = next_.fetch_add(share_, std::memory_order_relaxed);
      if (begin >= total_) return true;
      const int64_t end = std::min(begin + share_, total_);
      const int32_t check = Run(begin, end, buffers.get());
      if (buffers != nullptr) FinishCopiesPastCache();
      if (check != 0) {
        failed_check_ = check;
        next_ = total_;
      } else if (end < total_ && should_stop()) {
        next_ = total_;
        return false;
      }
    }
  }

 private:
  // Drops axes of one item and joins those that every operand walks evenly, so
  // that the kernel's runs are as long as they can be.
  void MergeAxes(absl::Span<const BatchOperand> operands,
                 absl::Span<const int64_t> shape) {
    const int rank = static_cast<int>(shape.size());
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t extent = shape[axis];
      total_ *= extent;
      if (extent == 1) continue;
      bool joins = !extents_.empty();
      for (size_t i = 0; joins && i < routes_.size(); ++i) {
        joins = routes_[i].strides.back() ==
                extent * BroadcastStride(operands[i], rank - axis);
      }
      if (!joins) AddAxis();
      extents_.back() *= extent;
      for (size_t i = 0; i < routes_.size(); ++i) {
        routes_[i].strides.back() = BroadcastStride(operands[i], rank - axis);
      }
    }
    if (extents_.empty()) AddAxis();
  }

  void AddAxis() {
    extents_.push_back(1);
    for (Route& route : routes_) route.strides.push_back(0);
  }

  // A store first reads its line from memory, which is wasted on a result that
  // the cache can't keep.
  bool ShouldBypassCache(const Route& result,
                         double nanoseconds_per_item) const {
    if (!result.is_result || !result.is_batched ||
        result.item.bytes() > kBufferBytes ||
        result.item.bytes() * extents_.back() < kBufferBytes)
      return false;
    int64_t traffic = 0;
    for (const Route& route : routes_)
      traffic += route.is_batched ? route.item.bytes() : 0;
    return 5 * result.item.bytes() >= traffic &&
           static_cast<double>(traffic) >=
               kMemoryBoundRate * nanoseconds_per_item &&
           total_ > kUncachedBytes / traffic;
  }

  void PlaceBuffers(absl::Span<const BatchOperand> operands,
                    double nanoseconds_per_item) {
    block_ = extents_.back();
    int64_t bytes_per_item = 0;
    for (size_t i = 0; i < routes_.size(); ++i) {
      Route& route = routes_[i];
      const bool has_gaps = route.is_batched && extents_.back() > 1 &&
                            route.strides.back() != route.item.bytes();
      if (route.item.bytes() != 0 &&
          (operands[i].is_in_place || has_gaps || !route.item.IsDense() ||
           !IsAligned(route, operands[i].element_size))) {
        route.buffer_offset = 0;
      } else if (ShouldBypassCache(route, nanoseconds_per_item)) {
        route.buffer_offset = 0;
        route.bypasses_cache = true;
      }
      if (route.is_buffered() && route.is_batched)
        bytes_per_item += route.item.bytes();
    }
    if (bytes_per_item != 0) {
      block_ = std::min(block_, WholeGroups(kBufferBytes / bytes_per_item));
    }
    for (Route& route : routes_) {
      if (!route.is_buffered()) continue;
      route.buffer_offset = buffer_bytes_;
      const int64_t bytes =
          route.item.bytes() * (route.is_batched ? block_ : 1);
      buffer_bytes_ += (bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
    }
  }

  // Runs the items from `begin` to `end`, counted in C order.
  int32_t Run(int64_t begin, int64_t end, char* buffers) const {
    Extents index(extents_.size());
    int64_t rest = begin;
    for (size_t axis = index.size(); rest != 0 && axis-- > 0;) {
      index[axis] = rest % extents_[axis];
      rest /= extents_[axis];
    }
    absl::InlinedVector<char*, 8> places(routes_.size());
    absl::InlinedVector<char*, 8> data(routes_.size());
    while (begin < end) {
      const int64_t count =
          std::min({block_, end - begin, extents_.back() - index.back()});
      for (size_t i = 0; i < routes_.size(); ++i) {
        const Route& route = routes_[i];
        places[i] = route.data;
        for (size_t axis = 0; axis < index.size(); ++axis) {
          places[i] += index[axis] * route.strides[axis];
        }
        data[i] =
            route.is_buffered() ? buffers + route.buffer_offset : places[i];
        if (route.is_buffered() && route.is_batched && !route.is_result) {
          route.item.Gather(places[i], route.strides.back(), count, data[i]);
        }
      }
      if (const int32_t check = kernel_(data.data(), count); check != 0) {
        return check;
      }
      for (size_t i = 0; i < routes_.size(); ++i) {
        const Route& route = routes_[i];
        if (route.bypasses_cache) {
          CopyPastCache(places[i], data[i], count * route.item.bytes());
        } else if (route.is_buffered() && route.is_result) {
          route.item.Scatter(data[i], count, places[i], route.strides.back());
        }
      }
      begin += count;
      index.back() += count;
      for (size_t axis = index.size() - 1;
           axis > 0 && index[axis] == extents_[axis]; --axis) {
        index[axis] = 0;
        ++index[axis - 1];
      }
    }
    return 0;
  }

  BatchKernel kernel_;
  absl::InlinedVector<Route, 8> routes_;
  Extents extents_;
  int64_t total_ = 1;
  int64_t share_ = 1;  // Items that a thread takes at a time.
  int64_t block_ = 1;  // Items that the kernel gets at most.
  int64_t buffer_bytes_ = 0;
  std::atomic<int64_t> next_ = 0;
  std::atomic<int32_t> failed_check_ = 0;
};

// Unlike std::thread, pthread_create can fail without throwing: the job then
// runs on the threads that it has.
std::vector<pthread_t> StartHelpers(Job& job, int max_threads) {
  std::vector<pthread_t> helpers;
  int64_t threads = job.shares() / kSharesPerThread;
  if (max_threads > 0) threads = std::min<int64_t>(threads, max_threads);
  if (threads > 1) threads = std::min<int64_t>(threads, UsableCores());
  const auto help = [](void* shared) -> void* {
    static_cast<Job*>(shared)->Work([] { return false; });
    return nullptr;
  };
  for (int64_t i = 1; i < threads; ++i) {
    pthread_t helper{};
    if (pthread_create(&helper, nullptr, help, &job) != 0) break;
    helpers.push_back(helper);
  }
  return helpers;
}

}  // namespace

int32_t BatchKernel::CallWithCare(char* const* data, int64_t count) const {
  int32_t check = 0;
  const auto call = [&] {
    check = function_(data, count);
    return absl::OkStatus();
  };
  // Fault recovery's system calls would show in the time of a small kernel.
  const absl::Status status =
      allocates_ ? RunWithFaultRecovery(frame_bytes_, call)
                 : WithCallStack(frame_bytes_, [&] { call().IgnoreError(); });
  if (status.ok()) return check;
  return absl::IsResourceExhausted(status) ? kNoMemory : kFault;
}

absl::StatusOr<int32_t> RunBatch(BatchKernel kernel,
                                 absl::Span<const BatchOperand> operands,
                                 absl::Span<const int64_t> shape,
                                 const BatchOptions& options,
                                 absl::FunctionRef<bool()> should_stop) {
  if (std::ranges::find(shape, 0) != shape.end()) return 0;
  Job job(kernel, operands, shape, options.nanoseconds_per_item);
  const std::vector<pthread_t> helpers = StartHelpers(job, options.max_threads);
  std::chrono::steady_clock::time_point next_poll;
  const bool ran_on = job.Work([&] {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_poll) return false;
    const bool is_first = next_poll.time_since_epoch().count() == 0;
    next_poll = now + kPollInterval;
    return !is_first && should_stop();
  });
  for (const pthread_t helper : helpers) pthread_join(helper, nullptr);
  if (!ran_on) return absl::CancelledError("the call was interrupted");
  if (!job.is_finished()) {
    return absl::ResourceExhaustedError("no memory for the operands' buffers");
  }
  return job.failed_check();
}

}  // namespace matlower
