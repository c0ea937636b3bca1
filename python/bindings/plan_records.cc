#include "python/bindings/records.h"

namespace matlower::python {

absl::StatusOr<llvm::json::Array> DescribePlans(llvm::Module& /*module*/,
                                                const Settings& /*settings*/) {
  return absl::UnimplementedError("this build has no planner");
}

}  // namespace matlower::python
