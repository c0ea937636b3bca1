#include "cc/linalg/fields.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "cc/ir/erase.h"
#include "cc/ir/linalg_ops.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"

namespace matlower::linalg {
namespace {

using Merges = llvm::SmallSetVector<llvm::Instruction*, 8>;

class Splitter {
 public:
  explicit Splitter(const Merges& merges) : merges_(merges) {}

  // Field `index` of `whole`, which is available just before `position`.
  llvm::Value* FieldOf(llvm::Value* whole, unsigned index,
                       llvm::Instruction* position) {
    auto* inst = llvm::dyn_cast<llvm::Instruction>(whole);
    if (inst == nullptr)
      return llvm::IRBuilder<>(position).CreateExtractValue(whole, index);
    if (llvm::Value* known = fields_.lookup({inst, index})) return known;
    llvm::IRBuilder<> builder(inst);
    if (!merges_.contains(inst)) {
      builder.SetInsertPoint(*inst->getInsertionPointAfterDef());
      return fields_[{inst, index}] = builder.CreateExtractValue(inst, index);
    }
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(inst)) {
      llvm::PHINode* field =
          builder.CreatePHI(phi->getType()->getStructElementType(index), 2);
      fields_[{inst, index}] = field;
      for (const auto [value, block] :
           llvm::zip_equal(phi->incoming_values(), phi->blocks()))
        field->addIncoming(
            FieldOf(
                value, index,
                &*inst->getFunction()->front().getFirstNonPHIOrDbgOrAlloca()),
            block);
      return field;
    }
    // A select or a freeze.
    llvm::Instruction* field = builder.Insert(inst->clone());
    field->mutateType(inst->getType()->getStructElementType(index));
    fields_[{inst, index}] = field;
    for (llvm::Use& operand : field->operands()) {
      if (operand->getType()->isStructTy())
        operand = FieldOf(operand, index, field);
    }
    return field;
  }

 private:
  const Merges& merges_;
  llvm::DenseMap<std::pair<llvm::Instruction*, unsigned>, llvm::Value*> fields_;
};

}  // namespace

absl::Status SplitIntoFields(llvm::Function& function) {
  llvm::SmallVector<llvm::Instruction*> wholes;
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    if (llvm::isa<LinalgCall>(inst)) wholes.push_back(&inst);
  }
  const size_t calls = wholes.size();
  Merges merges;
  for (size_t next = 0; next < wholes.size(); ++next) {
    for (llvm::User* user : wholes[next]->users()) {
      auto* inst = llvm::cast<llvm::Instruction>(user);
      if (llvm::isa<llvm::ExtractValueInst>(inst)) continue;
      if (!llvm::isa<llvm::PHINode, llvm::SelectInst, llvm::FreezeInst>(inst)) {
        return absl::UnimplementedError(absl::StrCat(
            "the results of a factorisation reach '", inst->getOpcodeName(),
            "' as one struct; take them apart with extractvalue first"));
      }
      if (merges.insert(inst)) wholes.push_back(inst);
    }
  }
  Splitter splitter(merges);
  for (llvm::Instruction* merge : merges) {
    for (llvm::User* user : llvm::to_vector(merge->users())) {
      auto* field = llvm::dyn_cast<llvm::ExtractValueInst>(user);
      if (field == nullptr) continue;
      field->replaceAllUsesWith(
          splitter.FieldOf(merge, field->getIndices()[0], field));
      field->eraseFromParent();
    }
  }
  if (absl::Status status = EraseLowered(merges.getArrayRef()); !status.ok())
    return status;
  for (llvm::Instruction* call :
       llvm::reverse(llvm::ArrayRef(wholes).take_front(calls))) {
    for (llvm::User* user : llvm::to_vector(call->users())) {
      if (user->use_empty())
        llvm::cast<llvm::Instruction>(user)->eraseFromParent();
    }
    if (call->use_empty()) call->eraseFromParent();
  }
  return absl::OkStatus();
}

}  // namespace matlower::linalg
