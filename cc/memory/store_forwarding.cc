#include "cc/memory/store_forwarding.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <optional>

#include "cc/ir/matrix_ops.h"
#include "cc/memory/memory_op.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"

namespace matlower {
namespace {

constexpr int64_t kMaxLanes = 16;

// The bytes of a 32- or 64-bit element, in a scalar or a register. Otherwise 0.
int64_t ElementBytes(const llvm::Type* type) {
  const unsigned bits = type->getScalarSizeInBits();
  return (bits == 32 || bits == 64) && !type->isScalableTy() &&
                 LaneCount(type) <= kMaxLanes
             ? bits / 8
             : 0;
}

struct Place {
  const llvm::AllocaInst* variable;
  int64_t offset;
};

std::optional<Place> PlaceOf(const llvm::Instruction& access) {
  const std::optional<MemoryOp> op = MemoryOp::Of(access);
  if (!op || !op->IsSimple() || ElementBytes(op->type) == 0)
    return std::nullopt;
  int64_t offset = 0;
  const auto* variable =
      llvm::dyn_cast<llvm::AllocaInst>(llvm::GetPointerBaseWithConstantOffset(
          op->pointer, offset, access.getDataLayout()));
  if (variable == nullptr || offset < 0 || offset > INT32_MAX)
    return std::nullopt;
  return Place{variable, offset};
}

// What one basic block has stored so far.
class Forwarder {
 public:
  explicit Forwarder(const CoreModel& core) : core_(core) {}

  void Visit(llvm::Instruction& inst) {
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&inst);
        load != nullptr && load->isSimple())
      return Forward(*load);
    if (!inst.mayWriteToMemory()) return;
    auto* store = llvm::dyn_cast<llvm::StoreInst>(&inst);
    if (store == nullptr || store->isAtomic())
      return stored_.shrink_and_clear();
    ++stores_;
    if (const std::optional<Place> place = PlaceOf(*store))
      return Record(*place, store->getValueOperand());
    // An argument can't point into this call's frame.
    if (!llvm::isa<llvm::Argument, llvm::GlobalVariable>(
            llvm::getUnderlyingObject(store->getPointerOperand())))
      stored_.shrink_and_clear();
  }

 private:
  struct Element {
    llvm::Value* value;
    int lane;
    int64_t store;
  };

  void Record(Place place, llvm::Value* value) {
    std::map<int64_t, Element>& elements = stored_[place.variable];
    const int64_t bytes = ElementBytes(value->getType());
    const int64_t lanes = std::max<int64_t>(1, LaneCount(value->getType()));
    auto first = elements.lower_bound(place.offset);
    while (first != elements.begin() &&
           std::prev(first)->first +
                   ElementBytes(std::prev(first)->second.value->getType()) >
               place.offset)
      --first;
    elements.erase(first, elements.lower_bound(place.offset + lanes * bytes));
    for (int lane = 0; lane < lanes; ++lane)
      elements[place.offset + lane * bytes] = {value, lane, stores_};
  }

  void Forward(llvm::LoadInst& load) {
    const std::optional<Place> place = PlaceOf(load);
    const auto variable = stored_.find(place ? place->variable : nullptr);
    if (!place || variable == stored_.end()) return;
    llvm::SmallVector<Element> parts;
    for (int64_t lane = 0; lane < LaneCount(load.getType()); ++lane) {
      const auto found = variable->second.find(
          place->offset + lane * ElementBytes(load.getType()));
      if (found == variable->second.end() ||
          found->second.value->getType()->getScalarType() !=
              load.getType()->getScalarType())
        return;
      parts.push_back(found->second);
    }
    const auto stores = llvm::map_range(parts, std::mem_fn(&Element::store));
    if (llvm::all_equal(stores) ||
        *llvm::max_element(stores) + core_.stores_in_flight < stores_)
      return;
    llvm::IRBuilder<> builder(&load);
    llvm::Value* vector = llvm::PoisonValue::get(load.getType());
    for (const auto [lane, part] : llvm::enumerate(parts)) {
      vector = builder.CreateInsertElement(
          vector,
          part.value->getType()->isVectorTy()
              ? builder.CreateExtractElement(part.value, part.lane)
              : part.value,
          lane);
    }
    load.replaceAllUsesWith(vector);
    load.eraseFromParent();
  }

  const CoreModel& core_;
  // The elements are keyed by variable, and then by the offset of each
  // element's first byte.
  llvm::DenseMap<const llvm::AllocaInst*, std::map<int64_t, Element>> stored_;
  int64_t stores_ = 0;
};

}  // namespace

void ForwardStraddledStores(llvm::Function& function, const CoreModel& core) {
  for (llvm::BasicBlock& block : function) {
    Forwarder forwarder(core);
    for (llvm::Instruction& inst : llvm::make_early_inc_range(block))
      forwarder.Visit(inst);
  }
}

}  // namespace matlower
