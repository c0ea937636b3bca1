// Runs IR as machine code, for the tests of any folder.

#ifndef MATLOWER_CC_JIT_TEST_UTIL_H_
#define MATLOWER_CC_JIT_TEST_UTIL_H_

#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cc/jit/compiler.h"
#include "cc/jit/executable.h"
#include "cc/jit/snapshot.h"

namespace matlower {

inline absl::StatusOr<std::shared_ptr<Executable>> LoadText(
    std::string_view text, const Settings& settings = {}) {
  const absl::StatusOr<Snapshot> snapshot = Snapshot::Parse(text, "test.ll");
  if (!snapshot.ok()) return snapshot.status();
  absl::StatusOr<std::shared_ptr<Executable>> code;
  absl::Status status = snapshot->Open([&](llvm::Module& module) {
    code = CompileAndLoad(module, settings);
    return code.status();
  });
  if (!status.ok()) return status;
  return code;
}

// Calls the void function `name`. Generated code has no type tag for UBSan.
template <typename... Arguments>
__attribute__((no_sanitize("function"))) void Call(const Executable& code,
                                                   std::string_view name,
                                                   Arguments... arguments) {
  reinterpret_cast<void (*)(Arguments...)>(code.Lookup(name).value())(
      arguments...);
}

}  // namespace matlower

#endif  // MATLOWER_CC_JIT_TEST_UTIL_H_
