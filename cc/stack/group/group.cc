#include "cc/stack/group/group.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "cc/memory/memory_op.h"
#include "cc/stack/analysis/kind.h"
#include "llvm/IR/Instructions.h"

namespace matlower::stack {

llvm::Value* BitsOf(Frame& frame, llvm::Value* mask) {
  llvm::IRBuilderBase& builder = frame.builder();
  return builder.CreateZExt(
      builder.CreateBitCast(mask, builder.getIntNTy(frame.width())),
      builder.getInt64Ty());
}

llvm::Value* IsActive(Frame& frame, llvm::Value* mask, llvm::Value* lane) {
  llvm::IRBuilderBase& builder = frame.builder();
  return builder.CreateTrunc(builder.CreateLShr(BitsOf(frame, mask), lane),
                             builder.getInt1Ty());
}

Group::Group(const StackLoop& loop, Frame& frame, llvm::Instruction* setup,
             bool allow_contract)
    : loop_(loop),
      frame_(frame),
      setup_(setup),
      allow_contract_(allow_contract) {
  for (const Local& local : loop.locals.all()) {
    llvm::AllocaInst* copies = frame.NewBuffer(local.bytes * frame.width());
    copies->setAlignment(std::max(frame.align(), local.memory->getAlign()));
    firsts_[local.memory] = copies;
    if (local.element != nullptr) {
      local_slots_[&local] =
          &frame.SlotAt(copies, local.element, /*is_shared=*/false);
      firsts_[local.memory] = llvm::Constant::getNullValue(copies->getType());
    }
    for (const llvm::Instruction* address : local.addresses) {
      if (loop.region.PositionOf(*address) >= 0) continue;
      const bool is_ahead = llvm::any_of(address->users(), [&](auto* user) {
        return loop.region.PositionOf(*user) >= 0 ||
               loop.locals.Find(user) != nullptr;
      });
      if (!is_ahead) continue;
      llvm::Instruction* copy = Clone(*address);
      copy->insertBefore(setup->getIterator());
      firsts_[address] = copy;
    }
  }
}

llvm::Value* Group::FirstOf(llvm::Value* value) const {
  return firsts_.lookup_or(value, value);
}

void Group::SetFirst(const llvm::Value& value, llvm::Value* first) {
  firsts_[&value] = first;
  in_group_.insert(first);
}

llvm::Instruction* Group::Clone(const llvm::Instruction& inst) {
  llvm::Instruction* copy = inst.clone();
  for (llvm::Use& operand : copy->operands()) operand = FirstOf(operand);
  // The first lane may be idle, and metadata may speak of one trip.
  if (!loop_.variation.IsUniform(&inst) ||
      llvm::isa<llvm::GetElementPtrInst>(inst))
    copy->dropPoisonGeneratingFlags();
  copy->dropUnknownNonDebugMetadata();
  return copy;
}

void Group::CloneFirst(const llvm::Instruction& inst) {
  SetFirst(inst, builder().Insert(Clone(inst), inst.getName()));
}

// A broadcast from memory takes no register and no shuffle.
Slot& Group::SharedSlot(llvm::Value* vector) {
  Slot*& slot = shared_slots_[vector];
  if (slot != nullptr) return *slot;
  llvm::Type* stored = frame_.StoredType(vector->getType());
  llvm::AllocaInst* memory = frame_.NewBuffer(
      LaneCount(stored) * frame_.BytesOf(stored->getScalarType()));
  llvm::IRBuilder<> builder(
      in_group_.contains(vector)
          ? llvm::cast<llvm::Instruction>(vector)->getNextNode()
          : setup_);
  builder.SetCurrentDebugLocation(frame_.builder().getCurrentDebugLocation());
  builder.CreateAlignedStore(builder.CreateZExt(vector, stored), memory,
                             frame_.align());
  builder.CreateIntrinsic(llvm::Intrinsic::fake_use, {memory});
  slot = &frame_.SlotAt(memory, vector->getType()->getScalarType(),
                        /*is_shared=*/true);
  return *slot;
}

Element Group::SharedElement(llvm::Value* value, int64_t element) {
  while (auto* move = llvm::dyn_cast<llvm::Instruction>(value)) {
    if (!IsMove(*move)) break;
    const std::optional<Source> source = SourceOf(*move, element);
    if (!source) return {};
    value = move->getOperand(source->operand);
    element = source->element;
  }
  if (llvm::isa<llvm::PoisonValue>(value)) return {};
  if (!value->getType()->isVectorTy()) return {.value = value};
  if (auto* constant = llvm::dyn_cast<llvm::Constant>(value)) {
    if (llvm::Constant* known = constant->getAggregateElement(element))
      return {.value = known};
  }
  return {.slot = &SharedSlot(value), .index = element};
}

const GroupValue& Group::ValueOf(llvm::Value* value) {
  llvm::Type* type = value->getType()->getScalarType();
  const std::optional<int64_t> stride = loop_.variation.StrideOf(value);
  const auto [found, is_new] = values_.try_emplace(value);
  GroupValue& result = found->second;
  if (stride.value_or(0) != 0) {
    llvm::Value* first = FirstOf(value);
    result = GroupValue::Of(
        type->isPointerTy()
            ? builder().CreatePtrAdd(
                  first, frame_.Steps(builder().getInt64Ty(), *stride))
            : builder().CreateAdd(frame_.Splat(first),
                                  frame_.Steps(type, *stride)));
  } else if (is_new) {
    result.type = type;
    result.elements.resize(ElementCount(*value));
    // A move may list a value of which it takes nothing.
    if (loop_.region.PositionOf(*value) >= 0 && !IsNeeded(*value))
      return result;
    for (int64_t element = 0; element < result.size(); ++element)
      result.elements[element] = SharedElement(FirstOf(value), element);
  }
  return result;
}

llvm::Value* Group::VectorOf(llvm::Value* value) {
  return frame_.Read(ValueOf(value), 0);
}

void Group::Set(const llvm::Value& value, GroupValue result) {
  values_[&value] = std::move(result);
}

}  // namespace matlower::stack
