// Machine code loaded into this process.

#ifndef MATLOWER_CC_JIT_EXECUTABLE_H_
#define MATLOWER_CC_JIT_EXECUTABLE_H_

#include <cstddef>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"

namespace matlower {

// The functions, if an object has them, that run once it is linked and before
// it is freed.
inline constexpr std::string_view kInitializerName = "matlower.initialize";
inline constexpr std::string_view kFinalizerName = "matlower.finalize";

// One object file, linked by ORC against the C library and the compiler's
// run-time helpers. Its code and data are freed when it is destroyed.
// Executables share no state, and all methods are thread-safe.
class Executable {
 public:
  // Returns FailedPrecondition, naming them, if symbols are missing.
  static absl::StatusOr<std::shared_ptr<Executable>> Load(
      std::string_view object);

  virtual ~Executable() = default;

  // The address of an externally visible function or variable, or NotFound.
  virtual absl::StatusOr<void*> Lookup(std::string_view name) const = 0;

  // The sum of the frame sizes that the object lists in `.stack_sizes`. No call
  // needs more, unless it recurses or has an alloca of variable size.
  virtual size_t stack_bytes() const = 0;

  // Whether the code calls malloc. Lowered code traps if that fails.
  virtual bool allocates() const = 0;
};

}  // namespace matlower

#endif  // MATLOWER_CC_JIT_EXECUTABLE_H_
