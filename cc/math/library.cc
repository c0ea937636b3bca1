#include "cc/math/library.h"

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "cc/emit/vector/loops.h"
#include "cc/ir/matrix_ops.h"
#include "cc/math/formulas.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/Attributes.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/xxhash.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

namespace matlower::math {
namespace {

using enum MathFunction;

constexpr const char* kCpuAttributes[] = {"target-cpu", "target-features",
                                          "tune-cpu"};

llvm::Function& CallerAt(Site site) {
  return *site.builder.GetInsertBlock()->getParent();
}

llvm::FunctionType* SignatureOf(MathFunction function, llvm::Type* type) {
  return llvm::FunctionType::get(
      type, llvm::SmallVector<llvm::Type*, 2>(InfoOf(function).operands, type),
      /*isVarArg=*/false);
}

std::string NameInC(MathFunction function, Term x) {
  return absl::StrCat(InfoOf(function).name.str(), x.is_double() ? "" : "f");
}

// The ABI's letter for the instruction set.
const char* IsaLetter(const Target& target) {
  if (target.isa == Isa::kNeon) return "n";
  if (target.vector_bits == 512) return "e";
  if (target.vector_bits == 128) return "b";
  return target.isa != Isa::kAvx && target.fma ? "d" : "c";
}

// Linkers take libmvec along with `-lm` only if something needs it, which a
// weak reference does not. Every libmvec for x86-64 has the symbol used here.
void RequireLibmvec(llvm::Module& module) {
  constexpr llvm::StringLiteral kName = "matlower.libmvec";
  if (!module.getTargetTriple().isX86_64() ||
      module.getNamedGlobal(kName) != nullptr) {
    return;
  }
  llvm::Type* pair = llvm::FixedVectorType::get(
      llvm::Type::getDoubleTy(module.getContext()), 2);
  auto* symbol = llvm::cast<llvm::Constant>(
      module.getOrInsertFunction("_ZGVbN2v_cos", pair, pair).getCallee());
  llvm::appendToUsed(
      module, new llvm::GlobalVariable(module, symbol->getType(),
                                       /*isConstant=*/true,
                                       llvm::GlobalValue::InternalLinkage,
                                       symbol, kName));
}

llvm::FunctionCallee DeclareVectorForm(MathFunction function, Term x) {
  llvm::Module& module = *CallerAt(x.site()).getParent();
  RequireLibmvec(module);
  llvm::Type* type = x.value()->getType();
  const std::string name = absl::StrCat(
      "_ZGV", IsaLetter(x.site().target), "N", LaneCount(type),
      std::string(InfoOf(function).operands, 'v'), "_", NameInC(function, x));
  llvm::FunctionType* signature = SignatureOf(function, type);
  if (llvm::GlobalValue* known = module.getNamedValue(name))
    return {signature, known};
  return llvm::Function::Create(signature, llvm::Function::ExternalWeakLinkage,
                                name, module);
}

// lgamma itself would write the sign to a global, which threads share.
Term CallLgamma(Term x) {
  llvm::IRBuilderBase& builder = x.site().builder;
  llvm::Type* type = x.value()->getType();
  llvm::Value* sign = builder.CreateAlloca(builder.getInt32Ty());
  const llvm::FunctionCallee callee =
      CallerAt(x.site()).getParent()->getOrInsertFunction(
          NameInC(kLgamma, x) + "_r", type, type, sign->getType());
  return {x.site(), builder.CreateCall(callee, {x.value(), sign})};
}

Term CallOnEachLane(MathFunction function, llvm::ArrayRef<Term> operands) {
  const Site site = operands.front().site();
  llvm::Type* type = operands.front().value()->getType();
  Values result = {llvm::PoisonValue::get(type)};
  EmitLoop(site.builder, LaneCount(type), 1, result, [&](llvm::Value* lane) {
    const auto elements = llvm::map_to_vector<2>(operands, [&](Term operand) {
      return Term(site,
                  site.builder.CreateExtractElement(operand.value(), lane));
    });
    result[0] = site.builder.CreateInsertElement(
        result[0], CallScalarForm(function, elements).value(), lane);
  });
  return {site, result[0]};
}

Term CallIfLinked(MathFunction function, llvm::ArrayRef<Term> operands) {
  const Term x = operands.front();
  llvm::IRBuilderBase& builder = x.site().builder;
  llvm::FunctionCallee callee = DeclareVectorForm(function, x);
  Term result = IfElse(
      x.site(), builder.CreateIsNotNull(callee.getCallee()),
      [&] { return Call(callee, operands); },
      [&] { return CallScalarForm(function, operands); });
  // SLEEF loses the sign of the smallest denormal.
  if (function == kAtanh) result = CopySign(result, x);
  // Its gamma function underflows too soon.
  if (function == kTgamma)
    RedoLanes(x < (x.is_double() ? -170 : -33), function, operands, result);
  return result;
}

}  // namespace

bool HasVectorForm(MathFunction function, const llvm::Function& caller,
                   const Target& target) {
  const llvm::Triple& triple = caller.getParent()->getTargetTriple();
  // SLEEF's lgamma is slower than glibc's scalar one, and is inaccurate near
  // its roots. Its fmod is limited in range.
  return function != kLgamma && function != kFmod &&
         target.isa != Isa::kPortable && triple.isOSLinux() &&
         triple.getEnvironment() == llvm::Triple::GNU && triple.isArch64Bit() &&
         !caller.hasFnAttribute("no-builtins");
}

bool GainsFromVectors(const llvm::Instruction& inst, const Target& target) {
  const std::optional<MathFunction> function = MathFunctionOf(inst);
  // On Arm, `-lm` brings no vector forms, so they are there only if asked for.
  return function && (HasFormula(*function, target) ||
                      (target.IsX86() &&
                       HasVectorForm(*function, *inst.getFunction(), target)));
}

Term CallVectorForm(MathFunction function, llvm::ArrayRef<Term> operands) {
  const auto body = [&](llvm::ArrayRef<Term> parameters) {
    return CallIfLinked(function, parameters);
  };
  const Term x = operands.front();
  return Call(Helper(x.site(), "vector", function, x.value()->getType(), body),
              operands);
}

Term CallScalarForm(MathFunction function, llvm::ArrayRef<Term> operands) {
  const Term x = operands.front();
  llvm::Type* type = x.value()->getType();
  if (!type->isVectorTy() && function != kLgamma) {
    return Call(CallerAt(x.site()).getParent()->getOrInsertFunction(
                    NameInC(function, x), SignatureOf(function, type)),
                operands);
  }
  return Call(Helper(x.site(), "scalar", function, type,
                     [&](llvm::ArrayRef<Term> parameters) {
                       return type->isVectorTy()
                                  ? CallOnEachLane(function, parameters)
                                  : CallLgamma(parameters.front());
                     }),
              operands);
}

void RedoLanes(Term is_beyond, llvm::ArrayRef<MathFunction> functions,
               llvm::ArrayRef<Term> operands,
               llvm::MutableArrayRef<Term> results) {
  const Site site = is_beyond.site();
  const Values merged = EmitIfElse(
      site.builder, All(!is_beyond),
      [&] {
        return llvm::map_to_vector<16>(results, std::mem_fn(&Term::value));
      },
      [&] {
        Values redone;
        for (const auto [function, result] : llvm::zip(functions, results)) {
          redone.push_back(
              Select(is_beyond, CallScalarForm(function, operands), result)
                  .value());
        }
        return redone;
      });
  for (const auto [result, value] : llvm::zip(results, merged))
    result = {site, value};
}

llvm::Function* Helper(Site site, llvm::StringRef role, MathFunction function,
                       llvm::Type* type,
                       llvm::function_ref<Term(llvm::ArrayRef<Term>)> body) {
  llvm::Function& caller = CallerAt(site);
  llvm::Module& module = *caller.getParent();
  // The functions of one module may be for several CPUs.
  std::string cpu = absl::StrCat(site.target.vector_bits);
  for (const char* name : kCpuAttributes)
    cpu += caller.getFnAttribute(name).getValueAsString();
  const std::string name =
      absl::StrCat("matlower.", role.str(), ".", InfoOf(function).name.str(),
                   ".v", LaneCount(type), "x", type->getScalarSizeInBits(), ".",
                   absl::Hex(static_cast<uint32_t>(llvm::xxh3_64bits(cpu))));
  // Both sides of a call must agree that a vector is passed in one register.
  llvm::AttributeFuncs::updateMinLegalVectorWidthAttr(
      caller, LaneCount(type) * type->getScalarSizeInBits());
  llvm::FunctionType* signature = SignatureOf(function, type);
  llvm::Function* helper = module.getFunction(name);
  if (helper != nullptr && helper->getFunctionType() == signature)
    return helper;

  helper = llvm::Function::createWithDefaultAttr(
      signature, llvm::Function::InternalLinkage,
      module.getDataLayout().getProgramAddressSpace(), name, &module);
  for (const char* attribute : kCpuAttributes) {
    if (caller.hasFnAttribute(attribute))
      helper->addFnAttr(caller.getFnAttribute(attribute));
  }
  helper->setDoesNotThrow();
  helper->setWillReturn();
  helper->setDoesNotAccessMemory();
  llvm::IRBuilder<> builder(
      llvm::BasicBlock::Create(module.getContext(), "", helper));
  llvm::ReturnInst* exit = builder.CreateRet(llvm::PoisonValue::get(type));
  builder.SetInsertPoint(exit);
  llvm::SmallVector<Term, 2> parameters;
  for (llvm::Argument& argument : helper->args())
    parameters.emplace_back(Site{builder, site.target}, &argument);
  exit->setOperand(0, body(parameters).value());
  return helper;
}

Term Call(llvm::FunctionCallee callee, llvm::ArrayRef<Term> operands) {
  const Site site = operands.front().site();
  llvm::CallInst* call = site.builder.CreateCall(
      callee, llvm::map_to_vector<2>(operands, std::mem_fn(&Term::value)));
  // As for LLVM's own intrinsics, errno does not count.
  call->setDoesNotAccessMemory();
  call->setDoesNotThrow();
  call->addFnAttr(llvm::Attribute::WillReturn);
  return {site, call};
}

}  // namespace matlower::math
