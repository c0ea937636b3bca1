// A call of BLAS, by its Fortran or its C name, with its arguments decoded.

#ifndef MATLOWER_CC_RAISE_BLAS_CALL_H_
#define MATLOWER_CC_RAISE_BLAS_CALL_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/InstrTypes.h"

namespace llvm {
class AAResults;
}  // namespace llvm

namespace matlower::raising {

// A call on rows has been turned into the same call on columns.
struct BlasCall {
  enum class Routine : uint8_t { kGemm, kGemv, kSyrk, kTrsm };

  // A matrix with its leading dimension, or a vector with its increment.
  struct Array {
    llvm::Value* pointer = nullptr;
    llvm::Value* stride = nullptr;
  };

  llvm::CallBase* call = nullptr;
  Routine routine = Routine::kGemm;
  llvm::Type* element = nullptr;
  // These lists are in the order of the arguments. A scalar that Fortran's
  // convention passes by address is that address, unless it is a constant.
  llvm::SmallVector<bool, 2> transposed;
  llvm::SmallVector<int64_t, 3> sizes;
  llvm::SmallVector<llvm::Value*, 2> scalars;
  llvm::SmallVector<Array, 3> arrays;
  bool upper = false;
  bool unit = false;
  bool on_right = false;
};

// Whether `inst` calls a declaration with the name of one of those routines.
bool NamesBlasRoutine(const llvm::Instruction& inst);

// Decodes such a call. An error's message completes "not inlined:". Its code is
// Unavailable if inlining may yet make an argument constant.
absl::StatusOr<BlasCall> DecodeBlasCall(llvm::CallBase& call,
                                        llvm::AAResults& aliases);

}  // namespace matlower::raising

#endif  // MATLOWER_CC_RAISE_BLAS_CALL_H_
