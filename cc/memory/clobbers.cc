#include "cc/memory/clobbers.h"

#include <iterator>
#include <optional>

#include "cc/memory/memory_op.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/InstIterator.h"

namespace matlower {
namespace {

bool AreDistinctObjects(const llvm::Value* a, const llvm::Value* b) {
  a = llvm::getUnderlyingObject(a);
  b = llvm::getUnderlyingObject(b);
  if (a == b) return false;
  if (llvm::isIdentifiedObject(a) && llvm::isIdentifiedObject(b)) return true;
  return (llvm::isa<llvm::Argument>(a) && llvm::isIdentifiedFunctionLocal(b)) ||
         (llvm::isa<llvm::Argument>(b) && llvm::isIdentifiedFunctionLocal(a));
}

bool ReturnsTwice(const llvm::Instruction& inst) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&inst);
  return call != nullptr && call->hasFnAttr(llvm::Attribute::ReturnsTwice);
}

// LLVM keeps its hints in place by saying that they write memory.
bool IsWriter(const llvm::Instruction& inst) {
  return ReturnsTwice(inst) ||
         (inst.mayWriteToMemory() &&
          !llvm::isa<llvm::AssumeInst, llvm::NoAliasScopeDeclInst>(inst));
}

}  // namespace

bool MayOverlap(const llvm::MemoryLocation& a, const llvm::MemoryLocation& b,
                llvm::AAResults* aliases) {
  return aliases != nullptr ? !aliases->isNoAlias(a, b)
                            : !AreDistinctObjects(a.Ptr, b.Ptr);
}

bool MayClobber(const llvm::Instruction& inst,
                const llvm::MemoryLocation& place, llvm::AAResults* aliases) {
  if (!IsWriter(inst)) return false;
  if (ReturnsTwice(inst)) return true;
  if (aliases != nullptr)
    return llvm::isModSet(aliases->getModRefInfo(&inst, place));
  const std::optional<MemoryOp> store = MemoryOp::Of(inst);
  return !store || store->stored == nullptr || store->is_atomic ||
         !AreDistinctObjects(store->pointer, place.Ptr);
}

WriterIndex::WriterIndex(const llvm::Function& function) {
  for (const llvm::Instruction& inst : llvm::instructions(function)) {
    if (IsWriter(inst)) writers_[inst.getParent()].push_back(&inst);
  }
}

const llvm::Instruction* WriterIndex::LastBefore(
    const llvm::BasicBlock& block, const llvm::Instruction* end) const {
  const auto found = writers_.find(&block);
  if (found == writers_.end()) return nullptr;
  const auto next = llvm::partition_point(
      found->second, [&](const llvm::Instruction* writer) {
        return end == nullptr || writer->comesBefore(end);
      });
  return next == found->second.begin() ? nullptr : *std::prev(next);
}

const llvm::Instruction* BackwardWalk::Previous(
    const llvm::Value& value, const llvm::BasicBlock& block,
    const llvm::Instruction* end) const {
  if (index_ == nullptr)
    return end != nullptr ? end->getPrevNode() : &block.back();
  const llvm::Instruction* writer = index_->LastBefore(block, end);
  const auto* definition = llvm::dyn_cast<llvm::Instruction>(&value);
  const bool is_nearer = definition != nullptr &&
                         definition->getParent() == &block &&
                         (end == nullptr || definition->comesBefore(end)) &&
                         (writer == nullptr || writer->comesBefore(definition));
  return is_nearer ? definition : writer;
}

BackwardWalk::Verdict BackwardWalk::ScanBlock(const llvm::Value& value,
                                              const llvm::BasicBlock& block,
                                              const llvm::Instruction* end,
                                              Visitor visit) {
  if (end == nullptr && !passed_.insert({&value, &block}).second)
    return Verdict::kFound;
  if (--budget_ < 0) return Verdict::kClobbered;
  for (const llvm::Instruction* inst = Previous(value, block, end);
       inst != nullptr; inst = Previous(value, block, inst)) {
    // The path goes on from here as one that is seen to already.
    if (!passed_.insert({&value, inst}).second) return Verdict::kFound;
    if (const Verdict verdict = visit(*inst); verdict != Verdict::kGoOn)
      return verdict;
    if (--budget_ < 0) return Verdict::kClobbered;
  }
  return block.isEntryBlock() ? Verdict::kClobbered : Verdict::kGoOn;
}

bool BackwardWalk::Finds(const llvm::Value& value,
                         const llvm::BasicBlock& block,
                         const llvm::Instruction* end, Visitor visit) {
  llvm::SmallVector<const llvm::BasicBlock*> pending{&block};
  for (; !pending.empty(); end = nullptr) {
    const llvm::BasicBlock* next = pending.pop_back_val();
    const Verdict verdict = ScanBlock(value, *next, end, visit);
    if (verdict == Verdict::kClobbered) return false;
    if (verdict == Verdict::kGoOn)
      llvm::append_range(pending, llvm::predecessors(next));
  }
  return true;
}

bool NoneBetween(const llvm::Instruction& from, const llvm::Instruction& to,
                 BackwardWalk walk,
                 llvm::function_ref<bool(const llvm::Instruction&)> clobbers) {
  using enum BackwardWalk::Verdict;
  return &from == &to ||
         walk.FindsBefore(from, to, [&](const llvm::Instruction& inst) {
           if (&inst == &from) return kFound;
           return clobbers(inst) ? kClobbered : kGoOn;
         });
}

}  // namespace matlower
