#include "cc/stack/analysis/locals.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "cc/memory/memory_op.h"
#include "cc/stack/analysis/kind.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/DataLayout.h"
#include "llvm/IR/IntrinsicInst.h"

namespace matlower::stack {
namespace {

// Follows the addresses in `local`. Fails if one of them may escape.
bool FindUses(Local& local, const Region& region) {
  for (size_t next = 0; next <= local.addresses.size(); ++next) {
    llvm::Value* address = next == 0 ? local.memory : local.addresses[next - 1];
    for (llvm::User* user : address->users()) {
      auto* inst = llvm::cast<llvm::Instruction>(user);
      const std::optional<MemoryOp> op = MemoryOp::Of(*inst);
      if (llvm::isa<llvm::GetElementPtrInst>(inst)) {
        local.addresses.push_back(inst);
      } else if (region.PositionOf(*inst) >= 0 &&
                 (op ? op->stored != address
                     : llvm::isa<llvm::MemIntrinsic>(inst))) {
        local.accesses.push_back(inst);
      } else if (!inst->isLifetimeStartOrEnd()) {
        return false;
      }
    }
  }
  return true;
}

bool MovesByMultiples(const llvm::Instruction& address, int64_t bytes) {
  const llvm::DataLayout& layout = address.getDataLayout();
  const unsigned bits = layout.getIndexTypeSizeInBits(address.getType());
  llvm::SmallMapVector<llvm::Value*, llvm::APInt, 4> scales;
  llvm::APInt offset(bits, 0);
  return llvm::cast<llvm::GetElementPtrInst>(address).collectOffset(
             layout, bits, scales, offset) &&
         offset.srem(bytes) == 0 && llvm::all_of(scales, [&](const auto& term) {
           return term.second.srem(bytes) == 0;
         });
}

llvm::Type* CommonElement(const Local& local) {
  llvm::Type* element = nullptr;
  int64_t bytes = 0;
  for (const llvm::Instruction* access : local.accesses) {
    const std::optional<MemoryOp> op = MemoryOp::Of(*access);
    if (!op || (element != nullptr && element != op->type->getScalarType()))
      return nullptr;
    element = op->type->getScalarType();
    bytes = op->element_bytes;
  }
  const bool is_regular =
      bytes != 0 && llvm::all_of(local.addresses, [&](const auto* address) {
        return MovesByMultiples(*address, bytes);
      });
  return is_regular ? element : nullptr;
}

}  // namespace

Locals::Locals(const Region& region, const llvm::DominatorTree& dominators) {
  for (llvm::Instruction* inst : region.instructions) {
    const auto* start = llvm::dyn_cast<llvm::LifetimeIntrinsic>(inst);
    if (start == nullptr ||
        start->getIntrinsicID() != llvm::Intrinsic::lifetime_start)
      continue;
    Local local{.memory =
                    llvm::dyn_cast<llvm::AllocaInst>(start->getArgOperand(0))};
    if (local.memory == nullptr || !local.memory->isStaticAlloca() ||
        local.memory->getAllocatedType()->isScalableTy() ||
        owners_.contains(local.memory) || !FindUses(local, region) ||
        !llvm::all_of(local.accesses, [&](const llvm::Instruction* access) {
          return dominators.dominates(start, access);
        }))
      continue;
    local.bytes = static_cast<int64_t>(
        llvm::alignTo(local.memory->getAllocationSize(inst->getDataLayout())
                          .value_or(llvm::TypeSize::getZero()),
                      local.memory->getAlign()));
    local.element = CommonElement(local);
    owners_[local.memory] = locals_.size();
    for (const llvm::Instruction* address : local.addresses)
      owners_[address] = locals_.size();
    locals_.push_back(std::move(local));
  }
}

const Local* Locals::Find(const llvm::Value* pointer) const {
  const auto found = owners_.find(pointer);
  return found == owners_.end() ? nullptr : &locals_[found->second];
}

}  // namespace matlower::stack
