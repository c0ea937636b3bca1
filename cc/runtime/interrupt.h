// Lets a long call be stopped, on all the threads that work on it.

#ifndef MATLOWER_CC_RUNTIME_INTERRUPT_H_
#define MATLOWER_CC_RUNTIME_INTERRUPT_H_

#include <pthread.h>

#include <atomic>
#include <cstddef>

#include "absl/functional/function_ref.h"

namespace matlower {

// The name by which generated code calls `PollInterrupt`.
inline constexpr char kPollSymbol[] = "matlower.poll";

// Whether the call that this thread works on should stop. Once that is true it
// stays true.
bool PollInterrupt();

// While this lives, `PollInterrupt` asks `should_stop` on this thread, and
// gives the latest answer on its workers.
class InterruptScope {
 public:
  explicit InterruptScope(absl::FunctionRef<bool()> should_stop);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

  bool has_stopped() const { return has_stopped_; }

 private:
  friend bool PollInterrupt();

  absl::FunctionRef<bool()> should_stop_;
  pthread_t owner_;
  InterruptScope* outer_;
  std::atomic<bool> has_stopped_ = false;
};

// A thread that works on its maker's call. Unlike std::thread it takes a stack
// size, and unlike llvm::thread it may fail to start without aborting.
class Worker {
 public:
  // With `stack_bytes` of 0, the stack has the usual size.
  explicit Worker(absl::FunctionRef<void()> work, size_t stack_bytes = 0);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  // Waits for the work to end, and polls in the meantime.
  ~Worker();

  // 0, or the errno value that says why the thread did not start.
  int error() const { return error_; }

 private:
  absl::FunctionRef<void()> work_;
  InterruptScope* scope_;
  pthread_t thread_{};
  int error_;
};

}  // namespace matlower

#endif  // MATLOWER_CC_RUNTIME_INTERRUPT_H_
