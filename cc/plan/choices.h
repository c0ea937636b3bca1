// The names by which a script tells a product's alternatives apart, and the
// function attributes that force one:
//
//   "matlower-form-2"="transposed" "matlower-kernel-2"="32x6 packed"

#ifndef MATLOWER_CC_PLAN_CHOICES_H_
#define MATLOWER_CC_PLAN_CHOICES_H_

#include <string>

#include "cc/plan/product.h"
#include "llvm/ADT/StringRef.h"

namespace matlower {

// Each is followed by a product's key.
inline constexpr llvm::StringLiteral kFormAttribute = "matlower-form-";
inline constexpr llvm::StringLiteral kKernelAttribute = "matlower-kernel-";

// The product's number, as in "2". A part of a product has its own too: "2.1".
std::string KeyOf(const Product& product);

const char* FormName(Form form);

// A word for each of the kernel's choices: "32x6 loop packed lanes=16".
std::string KernelName(const KernelChoice& kernel);

// Whether `attribute` is one of the two above.
bool ForcesChoice(const llvm::Attribute& attribute);

}  // namespace matlower

#endif  // MATLOWER_CC_PLAN_CHOICES_H_
