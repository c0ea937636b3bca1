#include "cc/stack/group/frame.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "cc/emit/vector/loops.h"
#include "cc/stack/analysis/kind.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

namespace matlower::stack {
namespace {

// A loop does this many elements in a trip, and is for at least three trips.
constexpr int64_t kElementsPerTrip = 4;
// Up to here, elements that are in registers stay there.
constexpr int64_t kMaxInRegisters = 2 * kMaxUnrolledElements;

std::optional<SlotView> AsView(const GroupValue& value, Shape shape) {
  const Element& first = value.elements.front();
  if (first.slot == nullptr) return std::nullopt;
  SlotView view{.slot = first.slot, .start = first.index, .row_step = 1};
  if (shape.rows > 1) view.row_step = value.elements[1].index - first.index;
  if (shape.cols > 1)
    view.col_step = value.elements[shape.rows].index - first.index;
  for (int64_t at = 0; at < value.size(); ++at) {
    const Element expected{.slot = view.slot,
                           .index = view.start +
                                    at % shape.rows * view.row_step +
                                    at / shape.rows * view.col_step};
    if (value.elements[at] != expected) return std::nullopt;
  }
  return view;
}

bool IsMostlyInRegisters(const GroupValue* value) {
  return !llvm::all_equal(value->elements) &&
         2 * llvm::count_if(value->elements, [](const Element& element) {
           return element.value != nullptr;
         }) > value->size();
}

}  // namespace

GroupValue GroupValue::Of(llvm::Value* vector) {
  return {vector->getType()->getScalarType(), {{.value = vector}}};
}

GroupValue GroupValue::In(Slot& slot, int64_t count) {
  GroupValue value{.type = slot.element};
  for (int64_t index = 0; index < count; ++index)
    value.elements.push_back({.slot = &slot, .index = index});
  return value;
}

Frame::Frame(llvm::Function& function, const Target& target, int width)
    : function_(function),
      target_(target),
      width_(width),
      align_(std::max(16, target.vector_bits / 8)),
      builder_(function.getContext()) {}

llvm::FixedVectorType* Frame::VectorOf(llvm::Type* element) const {
  return llvm::FixedVectorType::get(element, width_);
}

llvm::Value* Frame::Splat(llvm::Value* scalar) {
  return builder_.CreateVectorSplat(width_, scalar);
}

llvm::Constant* Frame::Steps(llvm::Type* integer, int64_t step) const {
  llvm::SmallVector<llvm::Constant*> lanes;
  for (int lane = 0; lane < width_; ++lane) {
    lanes.push_back(llvm::ConstantInt::getSigned(integer, lane * step,
                                                 /*ImplicitTrunc=*/true));
  }
  return llvm::ConstantVector::get(lanes);
}

int64_t Frame::BytesOf(llvm::Type* type) const {
  return static_cast<int64_t>(
      function_.getDataLayout().getTypeAllocSize(type).getFixedValue());
}

llvm::AllocaInst* Frame::NewVariable(llvm::Type* type) {
  llvm::IRBuilder<> builder(function_.getContext());
  builder.SetInsertPoint(&function_.front(), function_.front().begin());
  return variables_.emplace_back(builder.CreateAlloca(type));
}

llvm::Value* Frame::Get(llvm::AllocaInst* variable) {
  return builder_.CreateLoad(variable->getAllocatedType(), variable);
}

llvm::AllocaInst* Frame::NewBuffer(int64_t bytes) {
  llvm::AllocaInst* buffer =
      NewVariable(llvm::ArrayType::get(builder_.getInt8Ty(), bytes));
  variables_.pop_back();
  buffer->setName("stack.slot");
  buffer->setAlignment(align_);
  return buffer;
}

llvm::Value* Frame::NewConstant(llvm::Constant* contents) {
  auto* global = new llvm::GlobalVariable(
      *function_.getParent(), contents->getType(), /*isConstant=*/true,
      llvm::GlobalValue::PrivateLinkage, contents, "stack.table");
  global->setUnnamedAddr(llvm::GlobalValue::UnnamedAddr::Global);
  global->setAlignment(align_);
  return global;
}

llvm::Type* Frame::StoredType(llvm::Type* type) const {
  if (!type->isIntOrIntVectorTy()) return type;
  return type->getWithNewBitWidth(
      std::max(8U, llvm::bit_ceil(type->getScalarSizeInBits())));
}

Slot& Frame::NewSlot(llvm::Type* element, int64_t count) {
  return slots_.emplace_back(
      Slot{.memory = NewBuffer(count * BytesOf(VectorOf(StoredType(element)))),
           .element = element,
           .birth = now_,
           .last_use = now_});
}

Slot& Frame::SlotAt(llvm::Value* memory, llvm::Type* element, bool is_shared) {
  return fixed_slots_.emplace_back(
      Slot{.memory = memory, .element = element, .is_shared = is_shared});
}

llvm::Value* Frame::AddressOf(Slot& slot, llvm::Value* index) {
  Retain(slot);
  llvm::Type* stored = StoredType(slot.element);
  return builder_.CreateGEP(slot.is_shared ? stored : VectorOf(stored),
                            slot.memory, index);
}

llvm::Value* Frame::Load(Slot& slot, llvm::Value* index) {
  llvm::Type* type = slot.is_shared ? slot.element : VectorOf(slot.element);
  llvm::Type* stored = StoredType(type);
  llvm::Value* value =
      builder_.CreateTrunc(builder_.CreateAlignedLoad(
                               stored, AddressOf(slot, index),
                               llvm::commonAlignment(align_, BytesOf(stored))),
                           type);
  return slot.is_shared ? Splat(value) : value;
}

void Frame::Store(Slot& slot, llvm::Value* index, llvm::Value* vector,
                  llvm::Value* mask) {
  if (mask != nullptr)
    vector = builder_.CreateSelect(mask, vector, Load(slot, index));
  llvm::Type* stored = StoredType(vector->getType());
  builder_.CreateAlignedStore(builder_.CreateZExt(vector, stored),
                              AddressOf(slot, index),
                              llvm::commonAlignment(align_, BytesOf(stored)));
}

llvm::Value* Frame::Read(const GroupValue& value, int64_t element) {
  const Element& found = value.elements[element];
  if (found.slot != nullptr)
    return Load(*found.slot, builder_.getInt64(found.index));
  if (found.value == nullptr)
    return llvm::PoisonValue::get(VectorOf(value.type));
  return found.value->getType()->isVectorTy() ? found.value
                                              : Splat(found.value);
}

// The numbers as a formula if they are evenly spaced, and else as a table.
std::function<llvm::Value*(llvm::Value*)> Frame::Sequence(
    llvm::ArrayRef<int64_t> numbers) {
  const int64_t start = numbers.front();
  const int64_t step = numbers.size() > 1 ? numbers[1] - start : 0;
  if (llvm::all_of(llvm::enumerate(numbers), [&](const auto& entry) {
        return entry.value() ==
               start + static_cast<int64_t>(entry.index()) * step;
      })) {
    return [this, start, step](llvm::Value* at) {
      return builder_.CreateAdd(builder_.CreateMul(at, builder_.getInt64(step)),
                                builder_.getInt64(start));
    };
  }
  const std::vector<uint32_t> entries(numbers.begin(), numbers.end());
  llvm::Value* table =
      NewConstant(llvm::ConstantDataArray::get(builder_.getContext(), entries));
  return [this, table](llvm::Value* at) {
    llvm::Type* entry = builder_.getInt32Ty();
    return builder_.CreateZExt(
        builder_.CreateLoad(entry, builder_.CreateGEP(entry, table, at)),
        builder_.getInt64Ty());
  };
}

Frame::Reader Frame::ReaderOf(const GroupValue& value) {
  if (llvm::all_equal(value.elements))
    return [vector = Read(value, 0)](llvm::Value*) { return vector; };
  Slot* slot = value.elements.front().slot;
  const bool is_in_one_slot =
      slot != nullptr &&
      llvm::all_of(value.elements,
                   [&](const Element& other) { return other.slot == slot; });
  if (!is_in_one_slot) {
    slot = Copied(value, {value.size(), 1}).slot;
    return [this, slot](llvm::Value* at) { return Load(*slot, at); };
  }
  std::vector<int64_t> indices;
  indices.reserve(value.elements.size());
  for (const Element& element : value.elements)
    indices.push_back(element.index);
  return [this, slot, index = Sequence(indices)](llvm::Value* at) {
    return Load(*slot, index(at));
  };
}

void Frame::ForEach(int64_t count,
                    llvm::function_ref<void(llvm::Value*)> body) {
  ForEachSpan(builder_, count,
              count < 3 * kElementsPerTrip ? count : kElementsPerTrip,
              [&](llvm::Value* start, int64_t size) {
                for (int64_t at = 0; at < size; ++at)
                  body(builder_.CreateAdd(start, builder_.getInt64(at)));
              });
}

void Frame::Copy(const GroupValue& value, Slot& slot, llvm::Value* mask) {
  // The elements with one source are copied together.
  llvm::MapVector<const void*, std::vector<int64_t>> places;
  for (const auto [at, element] : llvm::enumerate(value.elements)) {
    if (element.IsMissing()) continue;
    places[element.slot != nullptr ? static_cast<const void*>(element.slot)
                                   : element.value]
        .push_back(static_cast<int64_t>(at));
  }
  for (const auto& [source, targets] : places) {
    GroupValue part{.type = value.type};
    for (const int64_t at : targets)
      part.elements.push_back(value.elements[at]);
    if (part.size() < 3 * kElementsPerTrip) {
      for (const int64_t at : targets)
        Store(slot, builder_.getInt64(at), Read(value, at), mask);
      continue;
    }
    const Reader read = ReaderOf(part);
    const auto place = Sequence(targets);
    ForEach(part.size(), [&](llvm::Value* at) {
      llvm::Value* vector = read(at);
      Store(slot, place(at), vector, mask);
    });
  }
}

SlotView Frame::Copied(const GroupValue& value, Shape shape) {
  Slot& slot = NewSlot(value.type, value.size());
  Copy(value, slot);
  return {.slot = &slot, .row_step = 1, .col_step = shape.rows};
}

SlotView Frame::ViewOf(const GroupValue& value, Shape shape) {
  if (const std::optional<SlotView> view = AsView(value, shape)) return *view;
  std::vector<llvm::Constant*> constants;
  for (const Element& element : value.elements) {
    auto* constant = llvm::dyn_cast_or_null<llvm::Constant>(element.value);
    if (constant == nullptr || constant->getType() != StoredType(value.type))
      return Copied(value, shape);
    constants.push_back(constant);
  }
  llvm::Value* table = NewConstant(llvm::ConstantArray::get(
      llvm::ArrayType::get(value.type, constants.size()), constants));
  return {.slot = &SlotAt(table, value.type, /*is_shared=*/true),
          .row_step = 1,
          .col_step = shape.rows};
}

SlotView Frame::DenseViewOf(const GroupValue& value) {
  const Shape column{value.size(), 1};
  const std::optional<SlotView> view = AsView(value, column);
  return view && view->row_step == 1 && !view->slot->is_shared
             ? *view
             : Copied(value, column);
}

GroupValue Frame::Map(
    llvm::Type* type, const llvm::SmallBitVector& live,
    llvm::ArrayRef<const GroupValue*> operands,
    llvm::function_ref<llvm::Value*(llvm::ArrayRef<llvm::Value*>, llvm::Value*)>
        compute) {
  const auto size = static_cast<int64_t>(live.size());
  const int64_t most = llvm::any_of(operands, IsMostlyInRegisters)
                           ? kMaxInRegisters
                           : kMaxUnrolledElements;
  Values inputs(operands.size());
  if (std::cmp_less_equal(live.count(), most)) {
    GroupValue result{type, std::vector<Element>(size)};
    for (const int at : live.set_bits()) {
      for (auto [input, operand] : llvm::zip_equal(inputs, operands))
        input = Read(*operand, operand->size() == 1 ? 0 : at);
      result.elements[at].value = compute(inputs, builder_.getInt64(at));
    }
    return result;
  }
  std::vector<Reader> readers;
  for (const GroupValue* operand : operands)
    readers.push_back(ReaderOf(*operand));
  Slot& slot = NewSlot(type, size);
  ForEach(size, [&](llvm::Value* at) {
    for (auto [input, read] : llvm::zip_equal(inputs, readers))
      input = read(at);
    Store(slot, at, compute(inputs, at));
  });
  return GroupValue::In(slot, size);
}

void Frame::Repeat(llvm::function_ref<llvm::Value*(llvm::BasicBlock*)> body) {
  const llvm::DebugLoc location = builder_.getCurrentDebugLocation();
  llvm::Instruction* resume = &*builder_.GetInsertPoint();
  llvm::BasicBlock* tail = resume->getParent();
  llvm::BasicBlock* before = tail->splitBasicBlockBefore(resume);
  // The body's own loops split off the start of its block, so `top` is apart.
  llvm::LLVMContext& context = builder_.getContext();
  auto* top = llvm::BasicBlock::Create(context, "stack.loop", &function_, tail);
  auto* rest = llvm::BasicBlock::Create(context, "", &function_, tail);
  before->getTerminator()->setSuccessor(0, top);
  builder_.SetInsertPoint(top);
  builder_.CreateBr(rest);
  builder_.SetInsertPoint(rest);
  llvm::BranchInst* latch =
      builder_.CreateCondBr(builder_.getFalse(), top, tail);
  LeaveLoopAlone(*latch);
  builder_.SetInsertPoint(latch);
  const int64_t start = ++now_;
  latch->setCondition(body(top));
  // What the loop takes from before it is needed in its next trip too.
  for (Slot& slot : slots_) {
    if (slot.birth < start && slot.last_use >= start) slot.last_use = now_;
  }
  ++now_;
  builder_.SetInsertPoint(resume);
  builder_.SetCurrentDebugLocation(location);
}

void Frame::Finish() {
  const auto bytes_of = [](const Slot* slot) {
    return llvm::cast<llvm::AllocaInst>(slot->memory)
        ->getAllocatedType()
        ->getArrayNumElements();
  };
  std::vector<Slot*> owners;
  for (Slot& slot : slots_) {
    Slot* best = nullptr;
    for (Slot* owner : owners) {
      if (owner->last_use < slot.birth && bytes_of(owner) >= bytes_of(&slot) &&
          (best == nullptr || bytes_of(owner) < bytes_of(best)))
        best = owner;
    }
    if (best == nullptr) {
      owners.push_back(&slot);
      continue;
    }
    best->last_use = slot.last_use;
    slot.memory->replaceAllUsesWith(best->memory);
    llvm::cast<llvm::AllocaInst>(slot.memory)->eraseFromParent();
  }
  llvm::DominatorTree dominators(function_);
  llvm::PromoteMemToReg(variables_, dominators);
}

}  // namespace matlower::stack
