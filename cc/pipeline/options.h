// The options of every stage, under the names that all three fronts use.

#ifndef MATLOWER_CC_PIPELINE_OPTIONS_H_
#define MATLOWER_CC_PIPELINE_OPTIONS_H_

#include <string_view>

#include "absl/status/status.h"
#include "llvm/ADT/ArrayRef.h"

namespace matlower {

struct Options {
  bool minimal = false;
  bool allow_contract = false;
  bool row_major = false;
  bool amx_emulate = false;
  bool amx_registers = false;
  bool no_raise = false;
  bool raise_blas = false;
};

struct OptionInfo {
  std::string_view name;
  std::string_view summary;
  bool Options::* field;
};

llvm::ArrayRef<OptionInfo> AllOptions();

// An unknown name is an InvalidArgument error that lists the known ones.
absl::Status SetOption(Options& options, std::string_view name,
                       bool value = true);

}  // namespace matlower

#endif  // MATLOWER_CC_PIPELINE_OPTIONS_H_
