#include "cc/runtime/fault_recovery.h"

#include <pthread.h>
#include <setjmp.h>  // NOLINT(modernize-deprecated-headers): POSIX
#include <signal.h>  // NOLINT(modernize-deprecated-headers): POSIX
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "cc/runtime/call_stack.h"
#include "cc/runtime/fork_barrier.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/raw_ostream.h"

namespace matlower {
namespace {

constexpr std::array kFatalSignals = {SIGABRT, SIGBUS,  SIGFPE,
                                      SIGILL,  SIGSEGV, SIGTRAP};

// A fault this near the end of the stack is an overflow.
constexpr size_t kOverflowReach = 64 << 10;

// Where a thread resumes after a fault, and what the fault was. LLVM's
// CrashRecoveryContext won't do: it takes the signals of every other thread
// too.
struct Recovery {
  sigjmp_buf resume;
  // 0 for a fatal error of LLVM's.
  int signal = 0;
  uintptr_t address = 0;
  std::string reason;
};

// Holds each thread's innermost Recovery. A thread_local would allocate at its
// first use, which on another thread is in the signal handler.
const pthread_key_t kCurrent = [] {
  pthread_key_t key{};
  pthread_key_create(&key, nullptr);
  return key;
}();

Recovery* CurrentRecovery() {
  return static_cast<Recovery*>(pthread_getspecific(kCurrent));
}

void OnFatalError(void* /*user_data*/, const char* reason, bool /*crash*/) {
  if (Recovery* recovery = CurrentRecovery()) {
    recovery->reason = reason;
    siglongjmp(recovery->resume, 1);
  }
  llvm::errs() << "LLVM ERROR: " << reason << "\n";
}

// Does with a signal what the kernel would have done, given `action`.
void Deliver(struct sigaction& action, int signal, siginfo_t* info,
             void* context) {
  const struct sigaction taken = action;
  const bool is_fault = info->si_code > 0;
  if (taken.sa_handler == SIG_IGN && !is_fault) return;
  if (taken.sa_handler == SIG_IGN || taken.sa_handler == SIG_DFL) {
    ::signal(signal, SIG_DFL);
    // A fault comes again by itself, with its address, but a trap does not.
    if (!is_fault || signal == SIGTRAP) raise(signal);
    return;
  }
  if ((taken.sa_flags & SA_RESETHAND) != 0) action.sa_handler = SIG_DFL;
  sigset_t blocked = taken.sa_mask;
  if ((taken.sa_flags & SA_NODEFER) == 0) sigaddset(&blocked, signal);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  if ((taken.sa_flags & SA_SIGINFO) != 0)
    return taken.sa_sigaction(signal, info, context);
  taken.sa_handler(signal);
}

// Holds the process-wide handlers for as long as any instance lives.
class Handlers {
 public:
  Handlers() {
    const ForkBarrier barrier;
    const std::scoped_lock lock(mutex_);
    if (users_++ > 0) return;
    llvm::install_fatal_error_handler(OnFatalError);
    struct sigaction action = {};
    // The stack may just have overflowed, and a jump out unblocks nothing.
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
    action.sa_sigaction = OnSignal;
    for (const int signal : kFatalSignals) {
      // Another thread may need the old action as soon as ours is in place.
      struct sigaction old = {};
      sigaction(signal, nullptr, &old);
      if (old.sa_sigaction == OnSignal) continue;
      previous_[signal] = old;
      sigaction(signal, &action, nullptr);
    }
  }
  Handlers(const Handlers&) = delete;
  Handlers& operator=(const Handlers&) = delete;
  ~Handlers() {
    const ForkBarrier barrier;
    const std::scoped_lock lock(mutex_);
    if (--users_ > 0) return;
    for (const int signal : kFatalSignals) {
      // A handler that the process has installed in the meantime stays.
      struct sigaction current = {};
      sigaction(signal, nullptr, &current);
      if (current.sa_sigaction == OnSignal)
        sigaction(signal, &previous_[signal], nullptr);
    }
    llvm::remove_fatal_error_handler();
  }

 private:
  static void OnSignal(int signal, siginfo_t* info, void* context) {
    Recovery* recovery = CurrentRecovery();
    // A signal that `kill` sends may land on any thread, and is not its fault.
    const bool is_own =
        info->si_code > 0 || (signal == SIGABRT && info->si_code == SI_TKILL &&
                              info->si_pid == getpid());
    if (recovery == nullptr || !is_own)
      return Deliver(previous_[signal], signal, info, context);
    recovery->signal = signal;
    recovery->address = reinterpret_cast<uintptr_t>(info->si_addr);
    siglongjmp(recovery->resume, 1);
  }

  static inline std::mutex mutex_;
  static inline int users_ = 0;
  static inline std::array<struct sigaction, NSIG> previous_ = {};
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

absl::Status Describe(const Recovery& fault) {
  if (fault.signal == 0) return absl::FailedPreconditionError(fault.reason);
  if ((fault.signal == SIGILL || fault.signal == SIGTRAP) && errno == ENOMEM) {
    return absl::ResourceExhaustedError("no memory for the temporaries");
  }
  const CallStack stack = ThisCallStack();
  if (fault.signal == SIGSEGV &&
      fault.address - (stack.low - kOverflowReach) < 2 * kOverflowReach) {
    return absl::AbortedError(absl::StrCat("it overflowed its call stack of ",
                                           stack.size >> 10, " KB"));
  }
  return absl::AbortedError(strsignal(fault.signal));
}

// The caller owns `recovery`, since a local that changes before a jump back is
// indeterminate after it.
[[gnu::noinline]] absl::Status Attempt(Recovery& recovery,
                                       absl::FunctionRef<absl::Status()> work) {
  if (sigsetjmp(recovery.resume, /*savemask=*/0) != 0)
    return Describe(recovery);
  pthread_setspecific(kCurrent, &recovery);
  errno = 0;
  return work();
}

absl::Status RunOnThisThread(absl::FunctionRef<absl::Status()> work) {
  const Handlers handlers;
  const SignalStack signal_stack;
  Recovery* outer = CurrentRecovery();
  Recovery recovery;
  absl::Status status = Attempt(recovery, work);
  pthread_setspecific(kCurrent, outer);
  return status;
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
