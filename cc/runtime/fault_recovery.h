// Keeps LLVM's fatal errors, and faults in generated code, from ending the
// process that hosts the JIT.

#ifndef MATLOWER_CC_RUNTIME_FAULT_RECOVERY_H_
#define MATLOWER_CC_RUNTIME_FAULT_RECOVERY_H_

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace matlower {

// Returns the status of `work`. A call of `llvm::report_fatal_error` in it
// gives FailedPrecondition with LLVM's reason, and a fatal signal gives Aborted
// with the signal's name, or ResourceExhausted for a trap that follows a failed
// allocation. In these cases the frames of `work` are abandoned:
// what they own is leaked, so they must hold no lock and change nothing shared.
//
// `work` runs as `WithCallStack(stack_bytes)` has it, perhaps on another
// thread. If it overflows that stack all the same, the status says so.
//
// The signal handlers are in place only while some thread is in here. They pass
// the signals of other threads on to the handlers that the process had.
absl::Status RunWithFaultRecovery(size_t stack_bytes,
                                  absl::FunctionRef<absl::Status()> work);

}  // namespace matlower

#endif  // MATLOWER_CC_RUNTIME_FAULT_RECOVERY_H_
