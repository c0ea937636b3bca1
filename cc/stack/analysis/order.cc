#include "cc/stack/analysis/order.h"

#include <cstddef>
#include <optional>

#include "cc/memory/memory_op.h"
#include "cc/stack/analysis/kind.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/CFG.h"

namespace matlower::stack {
namespace {

class Splitter {
 public:
  Splitter(const Region& region, const Locals& locals, Order& order)
      : region_(region), locals_(locals), order_(order) {}

  void Run() {
    for (const llvm::Instruction* inst : region_.instructions) {
      if (MustKeepOrder(*inst)) order_.ordered.insert(inst);
    }
    for (size_t known = 0; known != order_.ordered.size();) {
      known = order_.ordered.size();
      Spread();
    }
  }

 private:
  bool MustKeepOrder(const llvm::Instruction& inst) const {
    const int at = region_.PositionOf(inst);
    switch (KindOf(inst)) {
      case Kind::kPhi:
        return at == 0 && region_.StepOf(inst) == nullptr;
      case Kind::kStore:
        return !order_.stores_ahead &&
               locals_.Find(MemoryOp::Of(inst).value_or(MemoryOp{}).pointer) ==
                   nullptr;
      case Kind::kGroupCall:
        return region_.InnerLoopAround(at) < 0;
      case Kind::kItemCall:
        return !order_.stores_ahead && inst.mayHaveSideEffects();
      case Kind::kUnknown:
        return true;
      default:
        return false;
    }
  }

  // One round of passing the order on to all that depends on it.
  void Spread() {
    for (const auto [at, node] : llvm::enumerate(region_.nodes)) {
      Reach& reach = order_.reach[at];
      const bool has_known_edges = HasKnownEdges(static_cast<int>(at));
      if (at != 0 && (!IsKnown(node.parent, static_cast<int>(at)) ||
                      (!node.always_follows && !has_known_edges)))
        reach = Reach::kUnknown;
      for (const llvm::Instruction& inst : *node.block) {
        if (region_.StepOf(inst) != nullptr) continue;
        if (reach != Reach::kRuns ||
            (llvm::isa<llvm::PHINode>(inst) && !has_known_edges) ||
            (KindOf(inst) != Kind::kHint &&
             HasOrdered(inst.operand_values())) ||
            // Only the fields of a struct can be handed over.
            (inst.getType()->isStructTy() && HasOrdered(inst.users())))
          order_.ordered.insert(&inst);
        // An inner loop gives a value for each of its own trips, and so is
        // done as a whole on one side or the other.
        const int inner = region_.InnerLoopAround(static_cast<int>(at));
        if (inner >= 0 && order_.IsOrdered(&inst) &&
            order_.reach[inner] == Reach::kRuns) {
          order_.reach[inner] = Reach::kSkips;
          order_.ordered.insert(region_.nodes[inner].block->getTerminator());
        }
      }
    }
    for (const Local& local : locals_.all()) {
      if (HasOrdered(local.accesses))
        order_.ordered.insert_range(local.accesses);
    }
  }

  template <typename Range>
  bool HasOrdered(const Range& values) const {
    return llvm::any_of(
        values, [&](const auto* value) { return order_.IsOrdered(value); });
  }

  bool IsKnown(int parent, int child) const {
    return order_.reach[parent] == Reach::kRuns ||
           (order_.reach[parent] == Reach::kSkips &&
            child >= region_.nodes[parent].loop_end);
  }

  bool HasKnownEdges(int at) const {
    return at == 0 ||
           llvm::none_of(llvm::predecessors(region_.nodes[at].block),
                         [&](const llvm::BasicBlock* from) {
                           return region_.PositionOf(from) < at &&
                                  order_.IsOrdered(from->getTerminator());
                         });
  }

  const Region& region_;
  const Locals& locals_;
  Order& order_;
};

}  // namespace

Order Order::Whole(const Region& region) {
  return {.reach = std::vector(region.nodes.size(), Reach::kRuns)};
}

Order Order::Split(const Region& region, const Locals& locals,
                   const Dependences& dependences) {
  const auto split = [&](bool stores_ahead) {
    Order order = Whole(region);
    order.is_split = true;
    order.stores_ahead = stores_ahead;
    if (!stores_ahead) order.ordered.insert_range(dependences.ordered_loads);
    Splitter(region, locals, order).Run();
    return order;
  };
  if (dependences.are_independent && !region.may_leave_early) {
    Order order = split(/*stores_ahead=*/true);
    if (llvm::none_of(region.instructions, [&](const llvm::Instruction* inst) {
          return order.IsOrdered(inst) && inst->mayReadOrWriteMemory() &&
                 KindOf(*inst) != Kind::kHint;
        }))
      return order;
  }
  return split(/*stores_ahead=*/false);
}

}  // namespace matlower::stack
