// An LLVM module as an immutable value.

#ifndef MATLOWER_CC_JIT_SNAPSHOT_H_
#define MATLOWER_CC_JIT_SNAPSHOT_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace llvm {
class Module;
}  // namespace llvm

namespace matlower {

// What a stage said about its work, through LLVM's remark system.
struct Remark {
  std::string kind;  // "passed", "missed" or "analysis".
  std::string pass;
  std::string name;
  std::string function;
  unsigned line = 0;  // 0 without a debug location.
  std::string message;
  std::string source_name;  // The function's name in its source.
};

// Verified IR, held as bytes. Each use opens a copy in a context of its own,
// so any number of threads can share a snapshot, nothing points into it, and a
// failure half-way through a pass loses nothing.
class Snapshot {
 public:
  // Reads textual IR or bitcode. Bad input is a DataLoss error whose message
  // starts with `name`, then the line and column where they are known.
  static absl::StatusOr<Snapshot> Parse(std::string_view bytes,
                                        std::string_view name);

  // Calls `use` on a fresh copy of the module. Error diagnostics, fatal errors
  // and crashes inside LLVM come back as the status. If `remarks` is not null,
  // matlower's remarks, and the back end's on stack frames, are appended to it.
  absl::Status Open(absl::FunctionRef<absl::Status(llvm::Module&)> use,
                    std::vector<Remark>* remarks = nullptr) const;

  // Does what `Open` does, and captures the module as `edit` leaves it.
  absl::StatusOr<Snapshot> Edit(
      absl::FunctionRef<absl::Status(llvm::Module&)> edit,
      std::vector<Remark>* remarks = nullptr) const;

  absl::StatusOr<std::string> Text() const;

  // What `Parse` can read back: bitcode, or text for a module that loads or
  // stores an x86_amx, which LLVM verifies but its bitcode reader refuses.
  const std::string& bytes() const { return bytes_; }

 private:
  Snapshot(std::string bytes, std::string name)
      : bytes_(std::move(bytes)), name_(std::move(name)) {}

  std::string bytes_;
  std::string name_;
};

}  // namespace matlower

#endif  // MATLOWER_CC_JIT_SNAPSHOT_H_
