#include "cc/runtime/interrupt.h"

#include <pthread.h>

#include <cerrno>
#include <cstddef>
#include <ctime>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace matlower {
namespace {

constexpr absl::Duration kWaitBetweenPolls = absl::Milliseconds(20);

thread_local InterruptScope* current_scope = nullptr;

}  // namespace

bool PollInterrupt() {
  InterruptScope* scope = current_scope;
  if (scope == nullptr) return false;
  if (!scope->has_stopped_ &&
      pthread_equal(scope->owner_, pthread_self()) != 0 &&
      scope->should_stop_()) {
    scope->has_stopped_ = true;
  }
  return scope->has_stopped_;
}

InterruptScope::InterruptScope(absl::FunctionRef<bool()> should_stop)
    : should_stop_(should_stop),
      owner_(pthread_self()),
      outer_(std::exchange(current_scope, this)) {}

InterruptScope::~InterruptScope() { current_scope = outer_; }

Worker::Worker(absl::FunctionRef<void()> work, size_t stack_bytes)
    : work_(work), scope_(current_scope) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (stack_bytes != 0) pthread_attr_setstacksize(&attributes, stack_bytes);
  const auto run = [](void* self) -> void* {
    current_scope = static_cast<Worker*>(self)->scope_;
    static_cast<Worker*>(self)->work_();
    return nullptr;
  };
  error_ = pthread_create(&thread_, &attributes, run, this);
  pthread_attr_destroy(&attributes);
}

Worker::~Worker() {
  while (error_ == 0) {
    const timespec deadline = absl::ToTimespec(absl::Now() + kWaitBetweenPolls);
    if (pthread_timedjoin_np(thread_, nullptr, &deadline) != ETIMEDOUT) return;
    PollInterrupt();
  }
}

}  // namespace matlower
