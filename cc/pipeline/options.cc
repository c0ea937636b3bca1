#include "cc/pipeline/options.h"

#include "cc/pipeline/find_by_name.h"

namespace matlower {

llvm::ArrayRef<OptionInfo> AllOptions() {
  static constexpr OptionInfo kOptions[] = {
      {"minimal",
       "Run only the stages that must run, and plan without alias analysis",
       &Options::minimal},
      {"allow-contract", "Use fused multiply-adds whatever the flags say",
       &Options::allow_contract},
      {"row-major", "Matrices are laid out row by row", &Options::row_major},
      {"amx-emulate", "Run AMX tile intrinsics on ordinary vector registers",
       &Options::amx_emulate},
      {"amx-registers",
       "Always assign AMX tile registers, not leaving it to LLVM",
       &Options::amx_registers},
      {"no-raise", "Leave plain loop nests as they are", &Options::no_raise},
      {"raise-blas", "Inline calls of BLAS that have small constant sizes",
       &Options::raise_blas},
  };
  return kOptions;
}

absl::Status SetOption(Options& options, std::string_view name, bool value) {
  const absl::StatusOr<const OptionInfo*> option =
      FindByName(AllOptions(), "option", name);
  if (option.ok()) options.*(*option)->field = value;
  return option.status();
}

}  // namespace matlower
