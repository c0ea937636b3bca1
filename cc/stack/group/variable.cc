#include "cc/stack/group/variable.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "cc/stack/analysis/kind.h"
#include "llvm/ADT/STLExtras.h"

namespace matlower::stack {

Variable::Variable(Frame& frame, llvm::Type* type,
                   const llvm::SmallBitVector& live)
    : frame_(&frame), type_(type), parts_(live.size()) {
  if (std::cmp_greater(live.count(), kMaxUnrolledElements)) {
    slot_ = &frame.NewSlot(type, static_cast<int64_t>(live.size()));
    return;
  }
  for (const int at : live.set_bits())
    parts_[at] = frame.NewVariable(frame.VectorOf(type));
  Clear();
}

// An old value would otherwise be carried round every loop.
void Variable::Clear() const {
  for (llvm::AllocaInst* part : parts_) {
    if (part == nullptr) continue;
    frame_->builder().CreateStore(
        llvm::PoisonValue::get(part->getAllocatedType()), part);
  }
}

void Variable::Assign(const GroupValue& value, llvm::Value* mask) const {
  if (slot_ != nullptr) return frame_->Copy(value, *slot_, mask);
  llvm::IRBuilderBase& builder = frame_->builder();
  for (const auto [at, part] : llvm::enumerate(parts_)) {
    if (part == nullptr || value.elements[at].IsMissing()) continue;
    llvm::Value* vector = frame_->Read(value, static_cast<int64_t>(at));
    if (mask != nullptr)
      vector = builder.CreateSelect(mask, vector, frame_->Get(part));
    builder.CreateStore(vector, part);
  }
}

GroupValue Variable::Read() const {
  if (slot_ != nullptr)
    return GroupValue::In(*slot_, static_cast<int64_t>(parts_.size()));
  GroupValue value{type_, std::vector<Element>(parts_.size())};
  for (auto [element, part] : llvm::zip_equal(value.elements, parts_)) {
    if (part != nullptr) element.value = frame_->Get(part);
  }
  return value;
}

GroupValue Variable::Take() const {
  GroupValue value = Read();
  Clear();
  if (slot_ == nullptr) return value;
  Slot& copy = frame_->NewSlot(type_, value.size());
  frame_->Copy(value, copy);
  return GroupValue::In(copy, value.size());
}

}  // namespace matlower::stack
