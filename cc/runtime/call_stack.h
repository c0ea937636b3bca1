// Gives code the call stack that it needs, whatever thread asks for it.

#ifndef MATLOWER_CC_RUNTIME_CALL_STACK_H_
#define MATLOWER_CC_RUNTIME_CALL_STACK_H_

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace matlower {

// Runs `work` on this thread if its stack has room for `bytes` and for calls of
// the C library. Otherwise it waits for a new thread that has, or returns
// ResourceExhausted if there can be none.
absl::Status WithCallStack(size_t bytes, absl::FunctionRef<void()> work);

// The addresses of this thread's stack, or zeros if they are unknown.
struct CallStack {
  size_t low = 0;
  size_t size = 0;
};
CallStack ThisCallStack();

}  // namespace matlower

#endif  // MATLOWER_CC_RUNTIME_CALL_STACK_H_
