#include "cc/plan/product.h"

#include "cc/ir/multiply_add.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/Operator.h"

namespace matlower {
namespace {

bool IsOnlyMultiplied(const llvm::Value& value, int depth) {
  return llvm::all_of(value.users(), [&](const llvm::User* user) {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(user);
    if (call == nullptr) return false;
    const bool passes_on =
        llvm::isa<MatrixTranspose>(call) ||
        call->getIntrinsicID() == llvm::Intrinsic::arithmetic_fence;
    return llvm::isa<MatrixMultiply>(call) ||
           (passes_on && depth < 2 && IsOnlyMultiplied(*call, depth + 1));
  });
}

}  // namespace

bool IsOnlyMultiplied(const llvm::Value& value) {
  return IsOnlyMultiplied(value, 0);
}

ProductMeaning ProductMeaning::Of(MatrixMultiply& call, bool allow_contract) {
  ProductMeaning meaning{.call = &call, .depth = call.depth()};
  if (!llvm::isa<llvm::FPMathOperator>(call)) return meaning;
  meaning.flags = call.getFastMathFlags();
  if (allow_contract) meaning.flags.setAllowContract();
  const llvm::Function& function = *call.getFunction();
  meaning.has_default_zeros =
      !function.hasFnAttribute(llvm::Attribute::StrictFP) &&
      function.getDenormalMode(meaning.element()->getFltSemantics()) ==
          llvm::DenormalMode::getIEEE();
  // The sign of a zero term can't change a later sum that is never -0.
  meaning.starts_from_zero =
      AddendOf(call) == nullptr && !meaning.flags.noSignedZeros() &&
      !(meaning.has_default_zeros && IsOnlyMultiplied(call));
  return meaning;
}

void Preconditions::Add(const Preconditions& other) {
  // Without a limit, a chain of scalings would test every scalar at every link.
  constexpr size_t kMaxScalars = 8;
  scalars.insert_range(other.scalars);
  whole_matrix |= other.whole_matrix || scalars.size() > kMaxScalars;
  if (whole_matrix) scalars.clear();
}

}  // namespace matlower
