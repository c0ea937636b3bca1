#include "cc/runtime/call_stack.h"

#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "cc/runtime/interrupt.h"

namespace matlower {
namespace {

// This is room for the C library, signal handlers and the alignment of frames.
constexpr size_t kSpareBytes = 64 << 10;
// A main thread usually has this much. Pages that stay unused cost nothing.
constexpr size_t kNewThreadSpareBytes = 8 << 20;

size_t BytesLeft() {
  const CallStack stack = ThisCallStack();
  const size_t left =
      reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - stack.low;
  // A coroutine may run on a stack of its own.
  return left < stack.size ? left : 0;
}

}  // namespace

CallStack ThisCallStack() {
  thread_local const CallStack stack = [] {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) {
      return CallStack{};
    }
    void* low = nullptr;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    return CallStack{.low = reinterpret_cast<uintptr_t>(low), .size = size};
  }();
  return stack;
}

absl::Status WithCallStack(size_t bytes, absl::FunctionRef<void()> work) {
  if (bytes + kSpareBytes <= BytesLeft()) {
    work();
    return absl::OkStatus();
  }
  const int error = Worker(work, bytes + kNewThreadSpareBytes).error();
  if (error != 0) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the code needs a call stack of ", bytes,
                     " bytes, and no thread with one can be started: ",
                     std::strerror(error)));
  }
  return absl::OkStatus();
}

}  // namespace matlower
