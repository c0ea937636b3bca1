#include "cc/runtime/fault_recovery.h"

#include <signal.h>  // NOLINT(modernize-deprecated-headers): POSIX

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "cc/runtime/call_stack.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/raw_ostream.h"

namespace matlower {
namespace {

// CrashRecoveryContext reports a signal as a shell does.
constexpr int kSignalBase = 128;

// A fault this near the end of the stack is an overflow.
constexpr size_t kOverflowReach = 64 << 10;

thread_local std::string fatal_reason;
thread_local uintptr_t fault_address = 0;

void OnFatalError(void* /*user_data*/, const char* reason, bool /*crash*/) {
  if (auto* recovery = llvm::CrashRecoveryContext::GetCurrent()) {
    fatal_reason = reason;
    recovery->HandleExit(1);
  }
  llvm::errs() << "LLVM ERROR: " << reason << "\n";
}

// Holds the process-wide handlers for as long as any instance lives.
class Handlers {
 public:
  Handlers() {
    const std::scoped_lock lock(mutex_);
    if (users_++ > 0) return;
    llvm::install_fatal_error_handler(OnFatalError);
    llvm::CrashRecoveryContext::Enable();
    // LLVM's handler would run on the stack that has just overflowed.
    struct sigaction action = {};
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    action.sa_sigaction = [](int signal, siginfo_t* info, void* /*context*/) {
      fault_address = reinterpret_cast<uintptr_t>(info->si_addr);
      llvm_action_.sa_handler(signal);
    };
    sigaction(SIGSEGV, &action, &llvm_action_);
  }
  Handlers(const Handlers&) = delete;
  Handlers& operator=(const Handlers&) = delete;
  ~Handlers() {
    const std::scoped_lock lock(mutex_);
    if (--users_ > 0) return;
    llvm::CrashRecoveryContext::Disable();
    llvm::remove_fatal_error_handler();
  }

 private:
  static inline std::mutex mutex_;
  static inline int users_ = 0;
  static inline struct sigaction llvm_action_ = {};
};

// Where this thread's signal handlers run, for as long as it lives.
class SignalStack {
 public:
  SignalStack() {
    const stack_t stack = {
        .ss_sp = memory_.get(), .ss_flags = 0, .ss_size = kBytes};
    sigaltstack(&stack, &previous_);
  }
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;
  ~SignalStack() { sigaltstack(&previous_, nullptr); }

 private:
  // Linux saves the registers there, 11 KB of them with AMX.
  static constexpr size_t kBytes = 64 << 10;
  std::unique_ptr<char[]> memory_ =
      std::make_unique_for_overwrite<char[]>(kBytes);
  stack_t previous_ = {};
};

absl::Status DescribeSignal(int signal) {
  if ((signal == SIGILL || signal == SIGTRAP) && errno == ENOMEM) {
    return absl::ResourceExhaustedError("no memory for the temporaries");
  }
  const CallStack stack = ThisCallStack();
  if (signal == SIGSEGV &&
      fault_address - (stack.low - kOverflowReach) < 2 * kOverflowReach) {
    return absl::AbortedError(absl::StrCat("it overflowed its call stack of ",
                                           stack.size >> 10, " KB"));
  }
  return absl::AbortedError(strsignal(signal));
}

absl::Status RunOnThisThread(absl::FunctionRef<absl::Status()> work) {
  const Handlers handlers;
  const SignalStack signal_stack;
  // Its first use allocates, which a signal handler must not.
  fault_address = 0;
  llvm::CrashRecoveryContext recovery;
  absl::Status status;
  errno = 0;
  if (recovery.RunSafely([&] { status = work(); })) return status;
  if (recovery.RetCode > kSignalBase) {
    return DescribeSignal(recovery.RetCode - kSignalBase);
  }
  return absl::FailedPreconditionError(std::exchange(fatal_reason, {}));
}

}  // namespace

absl::Status RunWithFaultRecovery(size_t stack_bytes,
                                  absl::FunctionRef<absl::Status()> work) {
  absl::Status result;
  const absl::Status started =
      WithCallStack(stack_bytes, [&] { result = RunOnThisThread(work); });
  return started.ok() ? result : started;
}

}  // namespace matlower
