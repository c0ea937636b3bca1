#include "cc/stack/group/accesses.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "cc/emit/vector/loops.h"
#include "cc/stack/analysis/kind.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

namespace matlower::stack {
namespace {

constexpr int64_t kCacheLine = 64;
// The items of a group that is not full pass through a buffer with their own
// spacing, if that is no more than this.
constexpr int64_t kMaxBufferedStride = 512;

MemoryOp OpOf(const llvm::Instruction& access) {
  return MemoryOp::Of(access).value_or(MemoryOp{});
}

MemoryLayout LayoutOf(const MemoryOp& op) {
  return op.Layout().value_or(MemoryLayout{});
}

llvm::Value* LaneAddresses(Frame& frame, Slot& slot, llvm::Value* indices) {
  llvm::IRBuilderBase& builder = frame.builder();
  if (!slot.is_shared) {
    indices = builder.CreateAdd(
        builder.CreateMul(indices,
                          frame.Splat(builder.getInt64(frame.width()))),
        frame.Steps(builder.getInt64Ty()));
  }
  return builder.CreateGEP(frame.StoredType(slot.element),
                           frame.AddressOf(slot, builder.getInt64(0)), indices);
}

// The elements of a matrix in an interleaved local.
class LocalMatrix {
 public:
  LocalMatrix(Group& group, const MemoryOp& op)
      : frame_(group.frame()),
        layout_(LayoutOf(op)),
        is_uniform_(group.loop().variation.IsUniform(op.pointer)) {
    llvm::IRBuilderBase& builder = frame_.builder();
    llvm::Value* address =
        is_uniform_ ? group.FirstOf(op.pointer) : group.VectorOf(op.pointer);
    start_ = builder.CreateLShr(
        builder.CreatePtrToInt(
            address, address->getType()->getWithNewType(builder.getInt64Ty())),
        llvm::Log2_64(layout_.element_bytes));
  }

  bool is_uniform() const { return is_uniform_; }

  // An i64, or a vector of them unless the place is uniform.
  llvm::Value* IndexOf(llvm::Value* element) const {
    llvm::IRBuilderBase& builder = frame_.builder();
    if (!layout_.IsDense()) {
      element = builder.CreateAdd(
          element,
          builder.CreateMul(
              builder.CreateUDiv(element, builder.getInt64(layout_.shape.rows)),
              builder.getInt64(layout_.stride - layout_.shape.rows)));
    }
    return builder.CreateAdd(start_,
                             is_uniform_ ? element : frame_.Splat(element));
  }

 private:
  Frame& frame_;
  MemoryLayout layout_;
  bool is_uniform_;
  llvm::Value* start_;
};

const Local* InterleavedLocal(const Group& group, const MemoryOp& op) {
  const Local* local = group.loop().locals.Find(op.pointer);
  return local != nullptr && local->element != nullptr ? local : nullptr;
}

}  // namespace

llvm::Value* GatherFrom(Frame& frame, Slot& slot, llvm::Value* indices,
                        llvm::Value* mask) {
  llvm::IRBuilderBase& builder = frame.builder();
  llvm::Type* stored = frame.StoredType(slot.element);
  // With no mask, a CPU that has no gathers needs no branches.
  indices = builder.CreateSelect(
      mask, indices, llvm::Constant::getNullValue(indices->getType()));
  return builder.CreateTrunc(
      builder.CreateMaskedGather(frame.VectorOf(stored),
                                 LaneAddresses(frame, slot, indices),
                                 llvm::Align(frame.BytesOf(stored))),
      frame.VectorOf(slot.element));
}

void ScatterTo(Frame& frame, Slot& slot, llvm::Value* indices,
               llvm::Value* vector, llvm::Value* mask) {
  frame.builder().CreateMaskedScatter(
      vector, LaneAddresses(frame, slot, indices),
      llvm::Align(frame.BytesOf(slot.element)), mask);
}

llvm::Value* Accesses::Dummy(const MemoryOp& op, int64_t bytes) {
  bytes = static_cast<int64_t>(llvm::bit_ceil<uint64_t>(bytes));
  llvm::Value*& dummy = (op.stored != nullptr ? sinks_ : zeros_)[bytes];
  if (dummy != nullptr) return dummy;
  return dummy = op.stored != nullptr
                     ? frame_.NewBuffer(bytes)
                     : frame_.NewConstant(
                           llvm::Constant::getNullValue(llvm::ArrayType::get(
                               frame_.builder().getInt8Ty(), bytes)));
}

void Accesses::WithItems(const MemoryOp& op, const Active& active,
                         llvm::function_ref<void(const Items&)> transfer) {
  llvm::IRBuilderBase& builder = frame_.builder();
  const MemoryLayout layout = LayoutOf(op);
  const int64_t bytes = layout.SpanBytes();
  llvm::Type* element = op.type->getScalarType();
  llvm::Value* dummy = Dummy(op, bytes);
  const int64_t stride =
      group_.loop().variation.StrideOf(op.pointer).value_or(0);
  if (!active.is_mostly_full || !layout.IsDense() || stride < bytes ||
      stride > kMaxBufferedStride || stride % layout.element_bytes != 0) {
    llvm::Value* pointers = builder.CreateSelect(
        active.mask, group_.VectorOf(op.pointer), frame_.Splat(dummy));
    Items items{.element = element, .layout = layout, .align = op.align};
    for (int lane = 0; lane < frame_.width(); ++lane)
      items.pointers.push_back(builder.CreateExtractElement(pointers, lane));
    return transfer(items);
  }

  // The usual path then needs one address, and there is one copy of its code.
  llvm::Value*& known = detours_[stride];
  if (known == nullptr) known = frame_.NewBuffer(stride * frame_.width());
  llvm::Value* detour = known;
  llvm::Value* first = group_.FirstOf(op.pointer);
  llvm::Value* is_full = active.is_full != nullptr
                             ? active.is_full
                             : builder.CreateAndReduce(active.mask);
  const auto copy_active = [&] {
    EmitIf(builder, builder.CreateNot(is_full), [&] {
      ForEachSpan(builder, frame_.width(), 1, [&](llvm::Value* lane, int64_t) {
        llvm::Value* offset = builder.CreateMul(lane, builder.getInt64(stride));
        llvm::Value* item =
            builder.CreateSelect(IsActive(frame_, active.mask, lane),
                                 builder.CreatePtrAdd(first, offset), dummy);
        llvm::Value* copy = builder.CreatePtrAdd(detour, offset);
        const bool stores = op.stored != nullptr;
        builder.CreateMemCpyInline(stores ? item : copy, llvm::Align(),
                                   stores ? copy : item, llvm::Align(),
                                   builder.getInt64(bytes));
      });
    });
  };
  if (op.stored == nullptr) copy_active();
  transfer(Items::Spaced(frame_, builder.CreateSelect(is_full, first, detour),
                         stride, element, layout, op.align));
  if (op.stored != nullptr) copy_active();
}

GroupValue Accesses::Load(const llvm::Instruction& load, const Active& active) {
  const MemoryOp op = OpOf(load);
  const llvm::SmallBitVector& live = group_.LiveOf(load);
  if (const Local* local = InterleavedLocal(group_, op)) {
    const LocalMatrix matrix(group_, op);
    Slot& slot = group_.SlotOf(*local);
    return frame_.Map(local->element, live, {}, [&](auto, llvm::Value* at) {
      return matrix.is_uniform()
                 ? frame_.Load(slot, matrix.IndexOf(at))
                 : GatherFrom(frame_, slot, matrix.IndexOf(at), active.mask);
    });
  }
  GroupValue value;
  WithItems(op, active, [&](const Items& items) {
    value = LoadItems(frame_, items, live);
  });
  return value;
}

void Accesses::Store(const llvm::Instruction& store, const Active& active) {
  const MemoryOp op = OpOf(store);
  const GroupValue value = group_.ValueOf(op.stored);
  const Local* local = InterleavedLocal(group_, op);
  if (local == nullptr) {
    return WithItems(op, active, [&](const Items& items) {
      StoreItems(frame_, items, value);
    });
  }
  const LocalMatrix matrix(group_, op);
  Slot& slot = group_.SlotOf(*local);
  const auto put = [&](llvm::Value* at, llvm::Value* vector) {
    if (!matrix.is_uniform())
      return ScatterTo(frame_, slot, matrix.IndexOf(at), vector, active.mask);
    frame_.Store(slot, matrix.IndexOf(at), vector,
                 active.is_full != nullptr ? nullptr : active.mask);
  };
  if (value.size() > kMaxUnrolledElements) {
    const Frame::Reader read = frame_.ReaderOf(value);
    return frame_.ForEach(value.size(),
                          [&](llvm::Value* at) { put(at, read(at)); });
  }
  for (int64_t at = 0; at < value.size(); ++at)
    put(frame_.builder().getInt64(at), frame_.Read(value, at));
}

void Accesses::Prefetch(const llvm::Instruction& prefetch) {
  llvm::IRBuilderBase& builder = frame_.builder();
  llvm::Value* pointer = prefetch.getOperand(0);
  const int64_t stride = group_.loop().variation.StrideOf(pointer).value_or(0);
  const int64_t bytes = stride * frame_.width();
  for (int64_t offset = 0; offset < bytes;
       offset += std::max(kCacheLine, stride)) {
    llvm::Value* address = builder.CreatePtrAdd(
        group_.FirstOf(pointer), builder.getInt64(bytes + offset));
    builder.Insert(prefetch.clone())->setOperand(0, address);
  }
}

}  // namespace matlower::stack
