#include "cc/emit/vector/view.h"

#include <cstdint>
#include <optional>
#include <utility>

#include "cc/plan/plan.h"
#include "llvm/ADT/bit.h"
#include "llvm/IR/Instructions.h"

namespace matlower {
namespace {

llvm::Value* Scale(llvm::IRBuilderBase& builder, llvm::Value* value,
                   int64_t factor) {
  return factor == 1 ? value
                     : builder.CreateMul(value, builder.getInt64(factor));
}

}  // namespace

Offsets View::At(const Lanes& lanes) const {
  Offsets offsets;
  for (const std::optional<Coord>& lane : lanes) {
    offsets.push_back(lane ? std::optional(At(*lane)) : std::nullopt);
  }
  return offsets;
}

bool View::IsVectorizable() const {
  const unsigned bits = StoredType(element)->getScalarSizeInBits();
  return llvm::has_single_bit(bits) &&
         (base == nullptr || element_bytes * 8 == bits);
}

View View::Transposed() const {
  View view = *this;
  std::swap(view.row_step, view.col_step);
  view.spare_rows = 0;
  return view;
}

View View::Advanced(llvm::IRBuilderBase& builder, llvm::Value* count,
                    Offset step) const {
  View view = *this;
  if (splat != nullptr || step == Offset{}) return view;
  if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(count)) {
    view.start = start + step * constant->getSExtValue();
    return view;
  }
  if (step.strides != 0) {
    view.base = builder.CreatePtrAdd(
        view.base,
        builder.CreateMul(count, Scale(builder, stride_bytes, step.strides)));
  }
  if (step.elements != 0) {
    view.base = builder.CreatePtrAdd(
        view.base, Scale(builder, count, step.elements * element_bytes));
  }
  view.align = AlignAt(step);
  view.dense_size = 0;
  return view;
}

View View::Shifted(llvm::IRBuilderBase& builder, llvm::Value* row,
                   llvm::Value* col) const {
  return Advanced(builder, col, col_step).Advanced(builder, row, row_step);
}

llvm::Value* View::Address(llvm::IRBuilderBase& builder, Offset offset) const {
  llvm::Value* address = base;
  if (offset.strides != 0) {
    address = builder.CreatePtrAdd(
        address, Scale(builder, stride_bytes, offset.strides));
  }
  if (offset.elements == 0) return address;
  const int64_t bytes = offset.elements * element_bytes;
  // InstCombine would add these flags, and visit all a slot's users each time.
  const auto* slot = llvm::dyn_cast<llvm::AllocaInst>(address);
  const std::optional<llvm::TypeSize> size =
      slot != nullptr ? slot->getAllocationSize(slot->getDataLayout())
                      : std::nullopt;
  const bool is_inside =
      size && static_cast<uint64_t>(bytes) <= size->getKnownMinValue();
  return builder.CreatePtrAdd(address, builder.getInt64(bytes), "",
                              is_inside
                                  ? llvm::GEPNoWrapFlags::inBounds() |
                                        llvm::GEPNoWrapFlags::noUnsignedWrap()
                                  : llvm::GEPNoWrapFlags::none());
}

llvm::Align View::AlignAt(Offset offset) const {
  return llvm::commonAlignment(
      llvm::commonAlignment(align, offset.elements * element_bytes),
      offset.strides * element_bytes);
}

}  // namespace matlower
