#include "cc/stack/group/handover.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "cc/stack/analysis/kind.h"
#include "cc/stack/group/transfer.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/CFG.h"

namespace matlower::stack {

Handover::Buffer Handover::Put(GroupValue value) {
  llvm::Type* stored = frame_.StoredType(value.type);
  if (stored != value.type) {
    value =
        frame_.Map(stored, llvm::SmallBitVector(value.size(), true), {&value},
                   [&](llvm::ArrayRef<llvm::Value*> narrow, llvm::Value*) {
                     return frame_.builder().CreateZExt(
                         narrow[0], frame_.VectorOf(stored));
                   });
  }
  // Whole squares are transposed in fewer steps.
  if (value.size() == 3) value.elements.emplace_back();
  const MemoryLayout layout{.shape = {value.size(), 1},
                            .stride = value.size(),
                            .element_bytes = frame_.BytesOf(stored)};
  const Buffer buffer{frame_.NewBuffer(layout.SpanBytes() * frame_.width()),
                      layout.SpanBytes()};
  StoreItems(frame_,
             Items::Spaced(frame_, buffer.memory, buffer.stride, stored, layout,
                           frame_.align()),
             value);
  return buffer;
}

llvm::Value* Handover::Take(llvm::IRBuilderBase& builder, const Buffer& buffer,
                            llvm::Type* type, llvm::Value* lane) const {
  llvm::Value* address = builder.CreatePtrAdd(
      buffer.memory, builder.CreateMul(lane, builder.getInt64(buffer.stride)));
  return builder.CreateTrunc(
      builder.CreateAlignedLoad(
          frame_.StoredType(type), address,
          llvm::commonAlignment(frame_.align(), buffer.stride)),
      type);
}

void Handover::Offer(llvm::Instruction& inst) {
  if (!exit_number_ && group_.loop().needs.handed_over.contains(&inst))
    buffers_[&inst] = Put(group_.ValueOf(&inst));
}

void Handover::OpenLoop(const llvm::Loop& inner) {
  inner_loops_.push_back({.loop = &inner});
  exit_number_.emplace(frame_, frame_.builder().getInt32Ty(),
                       llvm::SmallBitVector(1, true));
  for (llvm::BasicBlock* block : inner.blocks()) {
    for (llvm::Instruction& inst : *block) {
      if (!group_.loop().needs.handed_over.contains(&inst)) continue;
      results_.try_emplace(&inst, frame_, inst.getType()->getScalarType(),
                           llvm::SmallBitVector(ElementCount(inst), true));
    }
  }
}

void Handover::LeaveLoop(llvm::BasicBlock* from, llvm::BasicBlock* to,
                         llvm::Value* mask) {
  if (!exit_number_) return;
  std::vector<Edge>& exits = inner_loops_.back().exits;
  exit_number_->Assign(GroupValue::Of(frame_.builder().getInt32(exits.size())),
                       mask);
  exits.emplace_back(from, to);
  for (const llvm::PHINode& phi : to->phis()) {
    llvm::Value* value = phi.getIncomingValueForBlock(from);
    const auto* result = results_.find(value);
    if (result != results_.end())
      result->second.Assign(group_.ValueOf(value), mask);
  }
}

void Handover::CloseLoop() {
  if (!exit_number_) return;
  InnerLoop& inner = inner_loops_.back();
  inner.exit_numbers = Put(exit_number_->Read());
  for (const auto& [value, variable] : results_) {
    inner.results.push_back(llvm::cast<llvm::Instruction>(value));
    buffers_[inner.results.back()] = Put(variable.Read());
  }
  exit_number_.reset();
  results_.clear();
}

void Handover::Skip(const InnerLoop& inner, llvm::Value* lane) {
  llvm::BasicBlock* header = inner.loop->getHeader();
  llvm::Function* function = header->getParent();
  llvm::LLVMContext& context = function->getContext();
  auto* skip =
      llvm::BasicBlock::Create(context, "stack.skip", function, header);
  const llvm::SmallVector<llvm::BasicBlock*> entries(
      llvm::predecessors(header));
  for (llvm::BasicBlock* entry : entries) {
    if (!inner.loop->contains(entry))
      entry->getTerminator()->replaceSuccessorWith(header, skip);
  }
  llvm::IRBuilder<> builder(skip);
  llvm::DenseMap<llvm::Value*, llvm::Value*> taken;
  for (llvm::Instruction* result : inner.results) {
    taken[result] = Take(builder, buffers_[result], result->getType(), lane);
    buffers_.erase(result);
  }
  llvm::Value* number =
      Take(builder, inner.exit_numbers, builder.getInt32Ty(), lane);
  llvm::SwitchInst* choice = nullptr;
  for (const auto [at, exit] : llvm::enumerate(inner.exits)) {
    auto* edge = llvm::BasicBlock::Create(context, "", function, header);
    llvm::IRBuilder<>(edge).CreateBr(exit.second);
    for (llvm::PHINode& phi : exit.second->phis()) {
      llvm::Value* value = phi.getIncomingValueForBlock(exit.first);
      phi.addIncoming(taken.lookup_or(value, value), edge);
    }
    if (choice == nullptr) {
      choice = builder.CreateSwitch(number, edge);
    } else {
      choice->addCase(builder.getInt32(at), edge);
    }
  }
}

void Handover::Rewrite(llvm::Value* lane) {
  for (const InnerLoop& inner : inner_loops_) Skip(inner, lane);
  for (const auto& [inst, buffer] : buffers_) {
    llvm::IRBuilder<> builder(llvm::isa<llvm::PHINode>(inst)
                                  ? &*inst->getParent()->getFirstInsertionPt()
                                  : inst);
    llvm::Value* taken = Take(builder, buffer, inst->getType(), lane);
    taken->takeName(inst);
    inst->replaceAllUsesWith(taken);
  }
  const StackLoop& loop = group_.loop();
  for (llvm::Instruction* inst : llvm::reverse(loop.region.instructions)) {
    if (inst->isTerminator() || inst->isLifetimeStartOrEnd() ||
        loop.needs.kept.contains(inst))
      continue;
    if (!inst->use_empty())
      inst->replaceAllUsesWith(llvm::PoisonValue::get(inst->getType()));
    inst->eraseFromParent();
  }
}

}  // namespace matlower::stack
