// Element-wise mathematical functions as operations in IR.
//
// An operation is a call to a declared function. Its operands and its result
// have one type, which is a scalar or a fixed-size vector:
//
//   declare <9 x double> @matlower.math.atan2.v9f64(<9 x double>, <9 x double>)
//       nounwind willreturn speculatable memory(none)
//
// What follows the function's name only makes each declaration unique.
//
// An operation on floats or doubles gives what the C library's function of that
// name gives, to within four units in the last place, and with the same
// infinities, NaNs and signed zeros. `fmod` is exact. Within one IR function,
// equal operands give equal bits, in any lane of any vector.

#ifndef MATLOWER_CC_IR_MATH_OPS_H_
#define MATLOWER_CC_IR_MATH_OPS_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/IR/Instructions.h"

namespace matlower {

enum class MathFunction : uint8_t {
  kAcos,
  kAcosh,
  kAsin,
  kAsinh,
  kAtan,
  kAtan2,
  kAtanh,
  kCbrt,
  kCos,
  kCosh,
  kErf,
  kErfc,
  kExp,
  kExp2,
  kExpm1,
  kFmod,
  kHypot,
  kLgamma,
  kLog,
  kLog10,
  kLog1p,
  kLog2,
  kPow,
  kSin,
  kSinh,
  kTan,
  kTanh,
  kTgamma,
  // These two divide signed and unsigned integers of 8 to 64 bits. They round
  // down, wrap, and give 0 for a divisor of 0.
  kFloorDiv,
  kUnsignedDiv,
};

struct MathFunctionInfo {
  MathFunction function;
  llvm::StringLiteral name;
  unsigned operands;
  // Whether it becomes arithmetic in place. The others become calls.
  bool is_inline;

  bool IsOnIntegers() const { return function >= MathFunction::kFloorDiv; }
};

llvm::ArrayRef<MathFunctionInfo> AllMathFunctions();
const MathFunctionInfo& InfoOf(MathFunction function);
// Returns null for an unknown name.
const MathFunctionInfo* FindMathFunction(llvm::StringRef name);

// Whether `function` is a declaration with the prefix of these operations.
bool IsMathOp(const llvm::Function& function);
// Whether `inst` calls such a function, rightly or not.
bool CallsMathOp(const llvm::Instruction& inst);
// Says what is wrong with such a call, if anything is.
absl::Status CheckMathOp(const llvm::CallBase& call);

llvm::Function* DeclareMathOp(llvm::Module& module, MathFunction function,
                              llvm::Type* type);

// This works with `isa` and `dyn_cast`, which accept only well-formed calls.
class MathCall : public llvm::CallInst {
 public:
  static bool classof(const llvm::Value* value);

  MathFunction function() const;
};

// The function that `inst` computes, if an operation may stand in for it. That
// holds for the operations themselves, and for `frem`, LLVM's intrinsics and
// pure calls of the C library where they have the flag `afn`.
std::optional<MathFunction> MathFunctionOf(const llvm::Instruction& inst);

bool HasMathFunction(const llvm::Function& function);

}  // namespace matlower

#endif  // MATLOWER_CC_IR_MATH_OPS_H_
