#include "cc/runtime/batch_runner.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "cc/runtime/call_stack.h"
#include "cc/runtime/fault_recovery.h"
#include "cc/runtime/interrupt.h"
#include "cc/runtime/strided_copy.h"

namespace matlower {
namespace {

// Threads take work in shares of about this long, and starting a thread pays
// once there are a few shares for it.
constexpr double kShareNanoseconds = 100'000;
constexpr double kSharesPerThread = 2;
// A kernel may take this many items at once, one in each lane. A share or a
// block has as many, unless that would delay Ctrl-C or take much memory.
constexpr int64_t kGroup = 32;
constexpr double kMaxGroupNanoseconds = 2e8;
constexpr int64_t kMaxGroupBytes = 32 << 20;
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
  bool is_written;
  Extents strides;             // Along each of the job's axes.
  int64_t buffer_offset = -1;  // Negative if the kernel uses it where it is.
  bool bypasses_cache = false;

  bool is_buffered() const { return buffer_offset >= 0; }

  // Copies some of a block's items from their buffer to their place.
  void Scatter(const char* buffer, int64_t begin, int64_t end,
               char* place) const {
    buffer += begin * item.bytes();
    place += begin * strides.back();
    if (bypasses_cache) {
      CopyPastCache(place, buffer, (end - begin) * item.bytes());
    } else {
      item.Scatter(buffer, end - begin, place, strides.back());
    }
  }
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
          .is_written = operand.is_written,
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

// As many `items` as leave no remainder, or up to a group if `most` allows.
int64_t WholeGroups(int64_t items, int64_t most) {
  if (items > kGroup) return items / kGroup * kGroup;
  return std::max({items, std::min(most, kGroup), int64_t{1}});
}

int64_t WholeLines(uint64_t bytes) {
  return static_cast<int64_t>(bytes + kCacheLine - 1) & -kCacheLine;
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
      absl::Span<const int64_t> shape, const BatchOptions& options)
      : kernel_(kernel), has_statuses_(options.has_statuses) {
    for (const BatchOperand& operand : operands) {
      routes_.push_back(RouteOf(operand));
    }
    MergeAxes(operands, shape);
    PlaceBuffers(operands, options.nanoseconds_per_item);
    Divide(options);
  }

  int threads() const { return threads_; }

  // Takes shares until none is left. A thread that gets no memory for its
  // buffers leaves the work to the others.
  void Work() {
    const std::unique_ptr<char, decltype(&std::free)> buffers(
        buffer_bytes_ == 0
            ? nullptr
            : static_cast<char*>(std::aligned_alloc(kCacheLine, buffer_bytes_)),
        &std::free);
    if (buffer_bytes_ != 0 && buffers == nullptr) return;
    for (const Route& route : routes_) {
      if (route.is_buffered() && !route.is_batched && !route.is_result) {
        route.item.Gather(route.data, 0, 1,
                          buffers.get() + route.buffer_offset);
      }
    }
    BatchOutcome own;
    while (true) {
      const int64_t begin = next_.fetch_add(share_, std::memory_order_relaxed);
      if (begin >= total_) break;
      const int64_t end = std::min(begin + share_, total_);
      int32_t check = Run(begin, end, buffers.get(), own);
      if (buffers != nullptr) FinishCopiesPastCache();
      if (end < total_ && PollInterrupt()) check = BatchKernel::kInterrupted;
      if (check != 0) {
        failed_check_ = check;
        next_ = total_;
      }
    }
    if (!own.failed_items.empty()) Merge(own);
  }

  BatchOutcome TakeOutcome() {
    if (next_ < total_) return {.check = BatchKernel::kNoMemory};
    if (failed_check_ != 0) return {.check = failed_check_};
    return std::move(outcome_);
  }

 private:
  void Divide(const BatchOptions& options) {
    const double each = options.nanoseconds_per_item;
    const auto total = static_cast<double>(total_);
    double threads =
        std::min(total, total * each / (kShareNanoseconds * kSharesPerThread));
    if (options.max_threads > 0) {
      threads = std::min<double>(threads, options.max_threads);
    }
    if (threads >= 2) {
      threads_ = static_cast<int>(std::min<double>(threads, UsableCores()));
    }
    int64_t most = (total_ + threads_ - 1) / threads_;
    if (!options.polls) {
      most = std::min(most, static_cast<int64_t>(kMaxGroupNanoseconds / each));
    }
    share_ = WholeGroups(static_cast<int64_t>(kShareNanoseconds / each), most);
  }

  void Merge(const BatchOutcome& own) {
    const std::scoped_lock lock(mutex_);
    std::vector<int64_t>& all = outcome_.failed_items;
    if (all.empty() || own.failed_items[0] < all[0]) outcome_.check = own.check;
    const auto added =
        all.insert(all.end(), own.failed_items.begin(), own.failed_items.end());
    std::inplace_merge(all.begin(), added, all.end());
  }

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
    int64_t bytes_per_item = has_statuses_ ? sizeof(int32_t) : 0;
    for (size_t i = 0; i < routes_.size(); ++i) {
      Route& route = routes_[i];
      const bool has_gaps = route.is_batched && extents_.back() > 1 &&
                            route.strides.back() != route.item.bytes();
      if (route.item.bytes() != 0 &&
          (operands[i].is_deferred || has_gaps || !route.item.IsDense() ||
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
      block_ = std::min(block_, WholeGroups(kBufferBytes / bytes_per_item,
                                            kMaxGroupBytes / bytes_per_item));
    }
    // The statuses come first.
    if (has_statuses_) buffer_bytes_ = WholeLines(block_ * sizeof(int32_t));
    for (Route& route : routes_) {
      if (!route.is_buffered()) continue;
      route.buffer_offset = buffer_bytes_;
      buffer_bytes_ +=
          WholeLines(route.item.bytes() * (route.is_batched ? block_ : 1));
    }
  }

  // Runs the items from `begin` to `end`, counted in C order.
  int32_t Run(int64_t begin, int64_t end, char* buffers,
              BatchOutcome& outcome) const {
    Extents index(extents_.size());
    int64_t rest = begin;
    for (size_t axis = index.size(); rest != 0 && axis-- > 0;) {
      index[axis] = rest % extents_[axis];
      rest /= extents_[axis];
    }
    absl::InlinedVector<char*, 8> places(routes_.size());
    absl::InlinedVector<char*, 8> data(routes_.size() + 1, buffers);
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
      const int32_t check = kernel_(data.data(), count);
      const size_t earlier = outcome.failed_items.size();
      if (has_statuses_ && check == 0) {
        outcome.AddStatuses(
            begin, absl::MakeSpan(reinterpret_cast<int32_t*>(buffers), count));
      }
      const auto failed = absl::MakeSpan(outcome.failed_items).subspan(earlier);
      for (size_t i = 0; i < routes_.size(); ++i) {
        const Route& route = routes_[i];
        if (!route.is_buffered()) continue;
        if (route.is_written) {
          route.Scatter(data[i], 0, count, places[i]);
        } else if (route.is_result && check == 0) {
          int64_t from = 0;
          for (const int64_t item : failed) {
            route.Scatter(data[i], from, item - begin, places[i]);
            from = item - begin + 1;
          }
          route.Scatter(data[i], from, count, places[i]);
        }
      }
      if (check != 0) return check;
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
  bool has_statuses_;
  absl::InlinedVector<Route, 8> routes_;
  Extents extents_;
  int threads_ = 1;
  int64_t total_ = 1;
  int64_t share_ = 1;  // Items that a thread takes at a time.
  int64_t block_ = 1;  // Items that the kernel gets at most.
  int64_t buffer_bytes_ = 0;
  std::atomic<int64_t> next_ = 0;
  std::atomic<int32_t> failed_check_ = 0;
  std::mutex mutex_;
  BatchOutcome outcome_;
};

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

void BatchOutcome::AddStatuses(int64_t first,
                               absl::Span<const int32_t> statuses) {
  int32_t any = 0;
  for (const int32_t status : statuses) any |= status;
  for (size_t i = 0; any != 0 && i < statuses.size(); ++i) {
    if (statuses[i] == 0) continue;
    if (failed_items.empty()) check = statuses[i];
    failed_items.push_back(first + static_cast<int64_t>(i));
  }
}

BatchOutcome RunBatch(BatchKernel kernel,
                      absl::Span<const BatchOperand> operands,
                      absl::Span<const int64_t> shape,
                      const BatchOptions& options) {
  if (std::ranges::find(shape, 0) != shape.end()) return {};
  Job job(kernel, operands, shape, options);
  const auto work = [&] { job.Work(); };
  if (job.threads() == 1) {
    work();
  } else {
    // If a thread cannot start, the job runs on those that it has.
    std::deque<Worker> workers;
    for (int i = 1; i < job.threads(); ++i) workers.emplace_back(work);
    work();
  }
  return job.TakeOutcome();
}

}  // namespace matlower
