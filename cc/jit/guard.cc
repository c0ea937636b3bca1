#include "cc/jit/guard.h"

#include <cstring>
#include <mutex>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/raw_ostream.h"

namespace matlower {
namespace {

// CrashRecoveryContext reports a signal as a shell does.
constexpr int kSignalBase = 128;

thread_local std::string fatal_reason;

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
};

}  // namespace

absl::Status RunGuarded(absl::FunctionRef<absl::Status()> work) {
  const Handlers handlers;
  llvm::CrashRecoveryContext recovery;
  absl::Status status;
  if (recovery.RunSafely([&] { status = work(); })) return status;
  if (recovery.RetCode > kSignalBase) {
    return absl::AbortedError(strsignal(recovery.RetCode - kSignalBase));
  }
  return absl::FailedPreconditionError(std::exchange(fatal_reason, {}));
}

}  // namespace matlower
