// Reads and verifies IR.

#ifndef MATLOWER_CC_JIT_PARSE_H_
#define MATLOWER_CC_JIT_PARSE_H_

#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

namespace matlower {

// Reads and verifies textual IR or bitcode. As in `opt`, a module with a triple
// but no data layout gets the triple's, and broken debug information is
// dropped. Errors are DataLoss, and start with `name:line:column:` for text and
// `name:` for bitcode.
absl::StatusOr<std::unique_ptr<llvm::Module>> ParseModule(
    std::string_view bytes, std::string_view name, llvm::LLVMContext& context);

// Returns Internal, with the verifier's report, if a stage has broken `module`.
absl::Status VerifyEdited(const llvm::Module& module);

}  // namespace matlower

#endif  // MATLOWER_CC_JIT_PARSE_H_
