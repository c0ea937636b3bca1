#include "cc/planner/analysis/chains.h"

#include <optional>

#include "cc/memory/memory_op.h"
#include "llvm/ADT/SetVector.h"

namespace matlower {
namespace {

constexpr size_t kMaxVisited = 128;

}  // namespace

Chain ChainOf(llvm::Instruction& product, const llvm::LoopInfo& loops) {
  const llvm::Loop* loop = loops.getLoopFor(product.getParent());
  llvm::SmallSetVector<llvm::Instruction*, 16> fed;
  fed.insert(&product);
  for (size_t next = 0; next < fed.size() && fed.size() < kMaxVisited; ++next) {
    llvm::Value* source = fed[next];
    // What is stored at a fixed place feeds the loads from there.
    const std::optional<MemoryOp> store = MemoryOp::Of(*fed[next]);
    const bool is_stored = store && store->stored != nullptr;
    if (is_stored) source = store->pointer;
    if (is_stored && loop != nullptr && !loop->isLoopInvariant(source))
      continue;
    if (!source->hasUseList() || source->hasNUsesOrMore(kMaxVisited)) continue;
    for (llvm::User* user : source->users()) {
      auto* inst = llvm::dyn_cast<llvm::Instruction>(user);
      if (inst == &product)
        return loop != nullptr ? Chain::kAcrossTrips : Chain::kAcrossCalls;
      if (inst == nullptr || inst->getFunction() != product.getFunction() ||
          (loop != nullptr && !loop->contains(inst)))
        continue;
      const std::optional<MemoryOp> load = MemoryOp::Of(*inst);
      if (!is_stored || (load && load->stored == nullptr)) fed.insert(inst);
    }
  }
  return Chain::kNone;
}

}  // namespace matlower
