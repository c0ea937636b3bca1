#include "cc/raise/overlap_tests.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "cc/ir/alias_analysis.h"
#include "cc/ir/attributes.h"
#include "cc/ir/multiply_add.h"
#include "cc/memory/overlap_check.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/InstructionSimplify.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"

namespace matlower::raising {
namespace {

constexpr llvm::StringLiteral kPrefix = "matlower.overlaps.";

// Null if only the addresses can tell. A range may reach outside its object,
// where a branch keeps the source from going.
llvm::Value* KnownAnswer(const llvm::CallInst& test, llvm::AAResults& aliases) {
  const auto range = [&](unsigned first) {
    return llvm::MemoryLocation(
        test.getArgOperand(first),
        llvm::LocationSize::upperBound(
            llvm::cast<llvm::ConstantInt>(test.getArgOperand(first + 1))
                ->getZExtValue()));
  };
  const llvm::AliasResult answer = aliases.alias(range(0), range(2));
  if (answer == llvm::AliasResult::MayAlias) return nullptr;
  return llvm::ConstantInt::getBool(test.getContext(),
                                    answer != llvm::AliasResult::NoAlias);
}

llvm::Value* CompareAddresses(llvm::CallInst& test) {
  llvm::IRBuilder<> builder(&test);
  const auto range = [&](unsigned first) {
    llvm::Value* begin = test.getArgOperand(first);
    return AddressRange{
        begin, builder.CreatePtrAdd(begin, test.getArgOperand(first + 1))};
  };
  const AddressRange a = range(0);
  OverlapCheck check(builder);
  check.Compare(a, range(2));
  AllowAddressTests(*test.getFunction());
  return check.any();
}

}  // namespace

llvm::Value* CreateOverlapTest(llvm::IRBuilderBase& builder, llvm::Value* a,
                               int64_t a_bytes, llvm::Value* b,
                               int64_t b_bytes) {
  llvm::CallInst* test =
      CallPureOp(builder, kPrefix.drop_back(), builder.getInt1Ty(),
                 {a, builder.getInt64(a_bytes), b, builder.getInt64(b_bytes)});
  // An array that is tested has not escaped.
  for (const unsigned pointer : {0, 2}) {
    test->getCalledFunction()->addParamAttr(
        pointer, llvm::Attribute::getWithCaptureInfo(
                     builder.getContext(), llvm::CaptureInfo::none()));
  }
  return test;
}

bool IsOverlapTest(const llvm::Instruction& inst) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&inst);
  const llvm::Function* callee =
      call != nullptr ? call->getCalledFunction() : nullptr;
  return callee != nullptr && callee->isDeclaration() &&
         callee->getName().starts_with(kPrefix) && call->arg_size() == 4 &&
         call->getType()->isIntegerTy(1) &&
         llvm::all_of(call->args(), [](const llvm::Use& argument) {
           return argument.getOperandNo() % 2 == 0
                      ? argument->getType()->isPointerTy()
                      : llvm::isa<llvm::ConstantInt>(argument);
         });
}

bool SettleOverlapTests(llvm::Function& function, bool is_final) {
  if (llvm::none_of(llvm::instructions(function), IsOverlapTest)) return false;
  std::vector<std::pair<llvm::WeakVH, llvm::Value*>> answers;
  {
    LocalAliasAnalysis aliases(function);
    for (llvm::Instruction& inst : llvm::instructions(function)) {
      if (!IsOverlapTest(inst)) continue;
      llvm::Value* answer =
          KnownAnswer(llvm::cast<llvm::CallInst>(inst), aliases.results());
      if (answer != nullptr || is_final) answers.emplace_back(&inst, answer);
    }
  }
  if (answers.empty()) return false;
  for (auto& [handle, answer] : answers) {
    auto* test = llvm::cast_or_null<llvm::CallInst>(handle);
    if (test == nullptr) continue;
    llvm::replaceAndRecursivelySimplify(
        test, answer != nullptr ? answer : CompareAddresses(*test));
    if (handle != nullptr) test->eraseFromParent();
  }
  TidyBlocks(function);
  return true;
}

void TidyBlocks(llvm::Function& function) {
  for (llvm::BasicBlock& block : function) llvm::ConstantFoldTerminator(&block);
  llvm::EliminateUnreachableBlocks(function);
  for (llvm::BasicBlock& block : llvm::make_early_inc_range(function))
    llvm::MergeBlockIntoPredecessor(&block);
}

}  // namespace matlower::raising
