// Quick looks at code, which keep the stage away from most of it.

#ifndef MATLOWER_CC_RAISE_CANDIDATES_H_
#define MATLOWER_CC_RAISE_CANDIDATES_H_

#include <cstddef>

#include "llvm/IR/Function.h"

namespace matlower::raising {

// LLVM unrolls a product of such sides whole, and keeps it in registers.
inline constexpr int kLargestUnrolledSide = 4;

size_t CountLoops(const llvm::Function& function);

// Whether `function` wants no vector code, no more code, or each operation as
// it is written.
bool IsOffLimits(const llvm::Function& function);

// Whether `inst` adds a product to a sum that is carried or is in memory.
bool AddsProduct(const llvm::Instruction& inst);

// Whether `function` has such an instruction, and two loops or more.
bool MayHaveProductLoops(const llvm::Function& function);

bool HasRaisedProduct(const llvm::Function& function);

// Whether `function` is a short one with a loop, which will likely be inlined
// beside a product. A matrix class's `+` is one. Its loops must be raised
// before that, since LLVM unrolls them first.
bool IsHelperOfProducts(const llvm::Function& function);

}  // namespace matlower::raising

#endif  // MATLOWER_CC_RAISE_CANDIDATES_H_
