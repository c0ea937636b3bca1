#include "cc/plan/choices.h"

#include <array>
#include <string>

#include "absl/strings/str_cat.h"

namespace matlower {

std::string KeyOf(const Product& product) {
  return product.form == Form::kPart
             ? absl::StrCat(product.number, ".", product.part)
             : absl::StrCat(product.number);
}

const char* FormName(Form form) {
  constexpr std::array kNames{"direct", "transposed", "part"};
  return kNames[static_cast<size_t>(form)];
}

std::string KernelName(const KernelChoice& kernel) {
  constexpr std::array kSchedules{" loop", " unrolled", " dot"};
  std::string name = absl::StrCat(kernel.block.rows, "x", kernel.block.cols);
  if (kernel.in_registers) {
    absl::StrAppend(&name, " registers columns=", kernel.columns_per_register);
  } else {
    absl::StrAppend(&name, kSchedules[static_cast<size_t>(kernel.schedule)],
                    kernel.packs_lhs ? " packed" : " unpacked");
  }
  return absl::StrCat(name, " lanes=", kernel.lanes,
                      kernel.is_unfused ? " unfused" : "");
}

bool ForcesChoice(const llvm::Attribute& attribute) {
  return attribute.isStringAttribute() &&
         (attribute.getKindAsString().starts_with(kFormAttribute) ||
          attribute.getKindAsString().starts_with(kKernelAttribute));
}

}  // namespace matlower
