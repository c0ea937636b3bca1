#include "cc/raise/blas_call.h"

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "cc/memory/clobbers.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DataLayout.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/IR/IntrinsicInst.h"

namespace matlower::raising {
namespace {

using Routine = BlasCall::Routine;

constexpr int64_t kSearchBudget = 2000;

// A letter for each argument: the options Order, Transpose, Upper, Side and
// Diagonal, a size n, a scalar x, an array a, and its stride s.
struct Signature {
  llvm::StringLiteral name;
  Routine routine;
  llvm::StringLiteral arguments;
};
constexpr Signature kSignatures[] = {
    {"gemm", Routine::kGemm, "OTTnnnxasasxas"},
    {"gemv", Routine::kGemv, "OTnnxasasxas"},
    {"syrk", Routine::kSyrk, "OUTnnxasxas"},
    {"trsm", Routine::kTrsm, "OSUTDnnxasas"},
};

struct Name {
  const Signature* signature;
  bool is_double;
  bool is_cblas;
};

std::optional<Name> ParseName(const llvm::Instruction& inst) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&inst);
  const llvm::Function* callee =
      call != nullptr ? call->getCalledFunction() : nullptr;
  if (callee == nullptr || !callee->isDeclaration()) return std::nullopt;
  llvm::StringRef name = callee->getName();
  const bool is_cblas = name.consume_front("cblas_");
  if (!is_cblas && !name.consume_back("_")) return std::nullopt;
  const bool is_double = name.consume_front("d");
  if (!is_double && !name.consume_front("s")) return std::nullopt;
  for (const Signature& signature : kSignatures) {
    if (name == signature.name) return Name{&signature, is_double, is_cblas};
  }
  return std::nullopt;
}

bool IsBlasInteger(const llvm::Type* type) {
  return type->isIntegerTy(32) || type->isIntegerTy(64);
}

bool FitsSignature(const llvm::CallBase& call, llvm::StringRef letters,
                   bool is_cblas, const llvm::Type* element) {
  // Fortran adds the lengths of its strings, and f2c a result.
  const size_t lengths = is_cblas ? 0 : llvm::count_if(letters, llvm::isUpper);
  if ((call.arg_size() != letters.size() &&
       call.arg_size() != letters.size() + lengths) ||
      !call.use_empty() || call.isMustTailCall() || call.hasOperandBundles())
    return false;
  return llvm::all_of(call.args(), [&](const llvm::Use& argument) {
    const unsigned index = argument.getOperandNo();
    const llvm::Type* type = argument->getType();
    if (index >= letters.size()) return IsBlasInteger(type);
    if (!is_cblas || letters[index] == 'a')
      return type->isPointerTy() && type->getPointerAddressSpace() == 0;
    return letters[index] == 'x' ? type == element : IsBlasInteger(type);
  });
}

// What `pointer` leads to, if that is a constant global.
llvm::Constant* ConstantIn(llvm::Value* pointer, llvm::Type* type,
                           const llvm::DataLayout& layout) {
  auto* constant = llvm::dyn_cast<llvm::Constant>(pointer);
  auto* global = llvm::dyn_cast<llvm::GlobalVariable>(pointer);
  // A linker may replace one of flang's strings, but its name spells its text.
  if (global != nullptr && global->getName().starts_with("_QQcl") &&
      global->isConstant() && global->hasInitializer())
    return llvm::ConstantFoldLoadFromConst(global->getInitializer(), type,
                                           layout);
  return constant != nullptr
             ? llvm::ConstantFoldLoadFromConstPtr(constant, type, layout)
             : nullptr;
}

// The constant that `writer`, a store or a copy, starts with, or null.
llvm::Constant* ConstantWrittenBy(const llvm::Instruction& writer,
                                  llvm::Type* type) {
  const llvm::DataLayout& layout = writer.getDataLayout();
  if (writer.isVolatile() || writer.isAtomic()) return nullptr;
  if (const auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&writer)) {
    const auto* length = llvm::dyn_cast<llvm::ConstantInt>(copy->getLength());
    return length != nullptr &&
                   length->getValue().uge(layout.getTypeStoreSize(type))
               ? ConstantIn(copy->getRawSource(), type, layout)
               : nullptr;
  }
  llvm::Value* stored = writer.getOperand(0);
  if (layout.getTypeStoreSize(stored->getType()) <
      layout.getTypeStoreSize(type))
    return nullptr;
  if (auto* load = llvm::dyn_cast<llvm::LoadInst>(stored))
    return ConstantIn(load->getPointerOperand(), type, layout);
  auto* constant = llvm::dyn_cast<llvm::Constant>(stored);
  return constant != nullptr
             ? llvm::ConstantFoldLoadFromConst(constant, type, layout)
             : nullptr;
}

// The constant of `type` that `call` finds at `pointer`, or null.
llvm::Constant* ConstantAt(llvm::Value* pointer, llvm::Type* type,
                           const llvm::CallBase& call,
                           llvm::AAResults& aliases) {
  const llvm::DataLayout& layout = call.getDataLayout();
  if (llvm::Constant* value = ConstantIn(pointer, type, layout)) return value;
  const llvm::MemoryLocation place(
      pointer, llvm::LocationSize::precise(layout.getTypeStoreSize(type)));
  llvm::Constant* found = nullptr;
  const auto visit = [&](const llvm::Instruction& inst) {
    using enum BackwardWalk::Verdict;
    const auto* store = llvm::dyn_cast<llvm::StoreInst>(&inst);
    const auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&inst);
    if ((store != nullptr && store->getPointerOperand() == pointer) ||
        (copy != nullptr && copy->getRawDest() == pointer)) {
      llvm::Constant* value = ConstantWrittenBy(inst, type);
      if (value == nullptr || (found != nullptr && found != value))
        return kClobbered;
      found = value;
      return kFound;
    }
    // BLAS writes only its last array.
    if (NamesBlasRoutine(inst)) {
      const llvm::Value* result = nullptr;
      const llvm::Value* last = nullptr;
      for (const llvm::Value* next : llvm::cast<llvm::CallBase>(inst).args()) {
        if (next->getType()->isPointerTy()) result = std::exchange(last, next);
      }
      if (!ParseName(inst)->is_cblas) last = result;
      if (last != nullptr &&
          aliases.isNoAlias(llvm::MemoryLocation::getAfter(last), place))
        return kGoOn;
    }
    return MayClobber(inst, place, &aliases) ? kClobbered : kGoOn;
  };
  return BackwardWalk(kSearchBudget).FindsBefore(*pointer, call, visit)
             ? found
             : nullptr;
}

// Whether an option has its second value, of those that CBLAS numbers from
// `first` and Fortran names by `letters`.
std::optional<bool> IsSecond(int64_t value, bool is_cblas, int64_t first,
                             llvm::StringRef letters) {
  const int64_t index =
      is_cblas ? value - first
               : static_cast<int64_t>(
                     letters.find(llvm::toUpper(static_cast<char>(value))));
  if (index < 0 || index >= std::ssize(letters)) return std::nullopt;
  return index != 0;
}

// Rows are the columns of the transpose.
void TurnToColumns(BlasCall& blas) {
  blas.upper = !blas.upper;
  blas.on_right = !blas.on_right;
  if (blas.routine != Routine::kSyrk) std::swap(blas.sizes[0], blas.sizes[1]);
  if (blas.routine == Routine::kGemm) {
    std::swap(blas.arrays[0], blas.arrays[1]);
    std::swap(blas.transposed[0], blas.transposed[1]);
  } else if (blas.routine != Routine::kTrsm) {
    blas.transposed[0] = !blas.transposed[0];
  }
}

}  // namespace

bool NamesBlasRoutine(const llvm::Instruction& inst) {
  return ParseName(inst).has_value();
}

absl::StatusOr<BlasCall> DecodeBlasCall(llvm::CallBase& call,
                                        llvm::AAResults& aliases) {
  const auto [signature, is_double, is_cblas] = *ParseName(call);
  llvm::LLVMContext& context = call.getContext();
  BlasCall blas{.call = &call,
                .routine = signature->routine,
                .element = is_double ? llvm::Type::getDoubleTy(context)
                                     : llvm::Type::getFloatTy(context)};
  const llvm::StringRef letters =
      signature->arguments.drop_front(is_cblas ? 0 : 1);
  if (!FitsSignature(call, letters, is_cblas, blas.element))
    return absl::InvalidArgumentError("its signature is not that of BLAS");

  bool by_columns = true;
  for (const auto [letter, argument] : llvm::zip_first(letters, call.args())) {
    llvm::Value* value = argument;
    if (letter == 'a') {
      blas.arrays.push_back({value});
      continue;
    }
    if (!is_cblas) {
      llvm::Type* type =
          letter == 'x'
              ? blas.element
              : llvm::Type::getIntNTy(context, llvm::isUpper(letter) ? 8 : 32);
      if (llvm::Constant* known = ConstantAt(value, type, call, aliases))
        value = known;
    }
    const auto* number = llvm::dyn_cast<llvm::ConstantInt>(value);
    if (letter == 'x') {
      blas.scalars.push_back(value);
    } else if (letter == 's' && value->getType()->isIntegerTy()) {
      blas.arrays.back().stride = value;
    } else if (number == nullptr) {
      return absl::UnavailableError("a size or an option is not constant");
    } else if (letter == 'n') {
      blas.sizes.push_back(number->getSExtValue());
    } else {
      const size_t option = llvm::StringRef("OTUDS").find(letter);
      constexpr llvm::StringLiteral kLetters[] = {"RC", "NTC", "UL", "NU",
                                                  "LR"};
      const std::optional<bool> second =
          IsSecond(number->getSExtValue(), is_cblas,
                   101 + 10 * static_cast<int64_t>(option), kLetters[option]);
      if (!second) return absl::InvalidArgumentError("an option is not valid");
      if (letter == 'O') by_columns = *second;
      if (letter == 'T') blas.transposed.push_back(*second);
      if (letter == 'U') blas.upper = !*second;
      if (letter == 'D') blas.unit = *second;
      if (letter == 'S') blas.on_right = *second;
    }
  }
  if (!by_columns) TurnToColumns(blas);
  return blas;
}

}  // namespace matlower::raising
