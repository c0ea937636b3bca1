#include "cc/ir/math_ops.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Intrinsics.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"

namespace matlower {
namespace {

using enum MathFunction;

constexpr llvm::StringLiteral kPrefix = "matlower.math.";
constexpr bool kInline = true;
constexpr bool kCall = false;

constexpr MathFunctionInfo kFunctions[] = {
    {kAcos, "acos", 1, kCall},
    {kAcosh, "acosh", 1, kInline},
    {kAsin, "asin", 1, kCall},
    {kAsinh, "asinh", 1, kInline},
    {kAtan, "atan", 1, kCall},
    {kAtan2, "atan2", 2, kCall},
    {kAtanh, "atanh", 1, kCall},
    {kCbrt, "cbrt", 1, kInline},
    {kCos, "cos", 1, kInline},
    {kCosh, "cosh", 1, kInline},
    {kErf, "erf", 1, kCall},
    {kErfc, "erfc", 1, kCall},
    {kExp, "exp", 1, kInline},
    {kExp2, "exp2", 1, kCall},
    {kExpm1, "expm1", 1, kInline},
    {kFmod, "fmod", 2, kInline},
    {kHypot, "hypot", 2, kInline},
    {kLgamma, "lgamma", 1, kCall},
    {kLog, "log", 1, kInline},
    {kLog10, "log10", 1, kInline},
    {kLog1p, "log1p", 1, kInline},
    {kLog2, "log2", 1, kInline},
    {kPow, "pow", 2, kInline},
    {kSin, "sin", 1, kInline},
    {kSinh, "sinh", 1, kInline},
    {kTan, "tan", 1, kInline},
    {kTanh, "tanh", 1, kInline},
    {kTgamma, "tgamma", 1, kCall},
    {kFloorDiv, "floordiv", 2, kInline},
    {kUnsignedDiv, "udiv", 2, kInline},
};
static_assert(std::ranges::all_of(kFunctions, [](const MathFunctionInfo& info) {
  return &info == &kFunctions[static_cast<int>(info.function)];
}));

const MathFunctionInfo* NamedBy(const llvm::CallBase& call) {
  const llvm::StringRef name = call.getCalledOperand()->getName();
  return FindMathFunction(name.drop_front(kPrefix.size()).split('.').first);
}

bool TakesType(const MathFunctionInfo& info, const llvm::Type* type) {
  if (type->isScalableTy()) return false;
  const llvm::Type* element = type->getScalarType();
  if (!info.IsOnIntegers())
    return element->isFloatTy() || element->isDoubleTy();
  return element->isIntegerTy() &&
         llvm::is_contained({8U, 16U, 32U, 64U}, element->getIntegerBitWidth());
}

bool Fits(const MathFunctionInfo* info, const llvm::CallBase& call) {
  return info != nullptr && llvm::isa<llvm::CallInst>(call) &&
         !call.isMustTailCall() && call.arg_size() == info->operands &&
         TakesType(*info, call.getType()) &&
         llvm::all_of(call.args(), [&](const llvm::Value* operand) {
           return operand->getType() == call.getType();
         });
}

// The function that an intrinsic or the C library has under the callee's name.
const MathFunctionInfo* StandardFunctionOf(const llvm::CallInst& call) {
  const llvm::Function* callee = call.getCalledFunction();
  if (callee == nullptr || !callee->isDeclaration()) return nullptr;
  llvm::StringRef name = callee->getName();
  if (callee->isIntrinsic())
    return FindMathFunction(name.split('.').second.split('.').first);
  // Before 2.31, glibc's header renamed functions so under -ffast-math.
  if (name.starts_with("__") && name.consume_back("_finite"))
    name = name.drop_front(2);
  const bool is_library =
      !call.isNoBuiltin() && call.doesNotAccessMemory() &&
      !call.getType()->isVectorTy() &&
      (call.getType()->isDoubleTy() || name.consume_back("f"));
  return is_library ? FindMathFunction(name) : nullptr;
}

}  // namespace

llvm::ArrayRef<MathFunctionInfo> AllMathFunctions() { return kFunctions; }

const MathFunctionInfo& InfoOf(MathFunction function) {
  return kFunctions[static_cast<int>(function)];
}

const MathFunctionInfo* FindMathFunction(llvm::StringRef name) {
  const auto* found =
      std::ranges::find(kFunctions, name, &MathFunctionInfo::name);
  return found == std::end(kFunctions) ? nullptr : found;
}

bool IsMathOp(const llvm::Function& function) {
  return function.isDeclaration() && function.getName().starts_with(kPrefix);
}

bool CallsMathOp(const llvm::Instruction& inst) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&inst);
  const auto* callee =
      call == nullptr
          ? nullptr
          : llvm::dyn_cast<llvm::Function>(call->getCalledOperand());
  return callee != nullptr && IsMathOp(*callee);
}

absl::Status CheckMathOp(const llvm::CallBase& call) {
  const MathFunctionInfo* info = NamedBy(call);
  if (Fits(info, call)) return absl::OkStatus();
  const std::string name = call.getCalledOperand()->getName().str();
  if (info == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrCat("@", name, " names no function that matlower has"));
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "@", name, " must be a plain call with ", info->operands,
      info->operands == 1 ? " operand" : " operands",
      " of its result's type, which is a scalar or a fixed-size vector of ",
      info->IsOnIntegers() ? "i8, i16, i32 or i64" : "float or double"));
}

llvm::Function* DeclareMathOp(llvm::Module& module, MathFunction function,
                              llvm::Type* type) {
  const MathFunctionInfo& info = InfoOf(function);
  std::string name = absl::StrCat(kPrefix.str(), info.name.str(), ".");
  if (const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type))
    absl::StrAppend(&name, "v", vector->getNumElements());
  absl::StrAppend(&name, info.IsOnIntegers() ? "i" : "f",
                  type->getScalarSizeInBits());
  auto* signature = llvm::FunctionType::get(
      type, llvm::SmallVector<llvm::Type*, 2>(info.operands, type),
      /*isVarArg=*/false);
  llvm::Function* declared = module.getFunction(name);
  if (declared != nullptr && declared->getFunctionType() == signature &&
      declared->isDeclaration()) {
    return declared;
  }
  declared = llvm::Function::Create(signature, llvm::Function::ExternalLinkage,
                                    name, module);
  declared->setDoesNotThrow();
  declared->setWillReturn();
  declared->setSpeculatable();
  declared->setDoesNotAccessMemory();
  return declared;
}

bool MathCall::classof(const llvm::Value* value) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(value);
  return call != nullptr && CallsMathOp(*call) && Fits(NamedBy(*call), *call);
}

MathFunction MathCall::function() const { return NamedBy(*this)->function; }

std::optional<MathFunction> MathFunctionOf(const llvm::Instruction& inst) {
  if (const auto* call = llvm::dyn_cast<MathCall>(&inst))
    return call->function();
  if (!llvm::isa<llvm::FPMathOperator>(inst) || !inst.hasApproxFunc())
    return std::nullopt;
  if (inst.getOpcode() == llvm::Instruction::FRem &&
      TakesType(InfoOf(kFmod), inst.getType())) {
    return kFmod;
  }
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&inst);
  if (call == nullptr || call->isStrictFP()) return std::nullopt;
  const MathFunctionInfo* info = StandardFunctionOf(*call);
  // C's lgamma also sets `signgam`.
  if (!Fits(info, *call) || info->function == kLgamma) return std::nullopt;
  return info->function;
}

bool HasMathFunction(const llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function),
                      [](const llvm::Instruction& inst) {
                        return CallsMathOp(inst) || MathFunctionOf(inst);
                      });
}

}  // namespace matlower
