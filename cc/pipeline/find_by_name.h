// Look-up in the registries of stages and options.

#ifndef MATLOWER_CC_PIPELINE_FIND_BY_NAME_H_
#define MATLOWER_CC_PIPELINE_FIND_BY_NAME_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "llvm/ADT/ArrayRef.h"

namespace matlower {

// `kind` is what the error calls an entry.
template <typename Entry>
absl::StatusOr<const Entry*> FindByName(llvm::ArrayRef<Entry> entries,
                                        std::string_view kind,
                                        std::string_view name) {
  std::string known;
  for (const Entry& entry : entries) {
    if (entry.name == name) return &entry;
    absl::StrAppend(&known, known.empty() ? "" : ", ", entry.name);
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "unknown ", kind, " '", name, "'; the ", kind, "s are ", known));
}

}  // namespace matlower

#endif  // MATLOWER_CC_PIPELINE_FIND_BY_NAME_H_
