#include "cc/stack/analysis/region.h"

#include <cstddef>
#include <functional>

#include "cc/ir/matrix_loops.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/LoopIterator.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/Instructions.h"

namespace matlower::stack {
namespace {

// Some of the analysis takes time with the square of this.
constexpr size_t kMaxBlocks = 600;

using BlockSet = llvm::SmallPtrSet<const llvm::BasicBlock*, 4>;

// Takes the last exit that every trip passes and that has a known count.
absl::Status FindCount(Region& region, const llvm::DominatorTree& dominators,
                       llvm::ScalarEvolution& evolution) {
  const llvm::Loop& loop = *region.loop;
  for (const llvm::DomTreeNode* node = dominators.getNode(loop.getLoopLatch());
       node != nullptr && loop.contains(node->getBlock());
       node = node->getIDom()) {
    llvm::BasicBlock* block = node->getBlock();
    auto* branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator());
    if (branch == nullptr || !loop.isLoopExiting(block) ||
        llvm::any_of(loop, [&](auto* inner) { return inner->contains(block); }))
      continue;
    const llvm::SCEV* count = evolution.getExitCount(&loop, block);
    if (!IsKnownAhead(count, loop, evolution) ||
        count->getType()->getIntegerBitWidth() > 64)
      continue;
    region.repeats = count;
    region.counted_exit = branch;
    region.may_leave_early = loop.getExitingBlock() == nullptr;
    return absl::OkStatus();
  }
  return Declined("its number of trips is not known ahead");
}

// Returns the empty blocks that lead from the counted exit to the next trip.
BlockSet FindEnd(Region& region) {
  const llvm::BranchInst& exit = *region.counted_exit;
  const llvm::BasicBlock* block =
      exit.getSuccessor(region.loop->contains(exit.getSuccessor(0)) ? 0 : 1);
  BlockSet empty;
  while (block != region.loop->getHeader()) {
    if (block->size() != 1 || block->getSingleSuccessor() == nullptr ||
        block->getSinglePredecessor() == nullptr)
      return {};
    empty.insert(block);
    block = block->getSingleSuccessor();
  }
  region.tests_last = true;
  return empty;
}

class TreeBuilder {
 public:
  TreeBuilder(Region& region, const llvm::LoopInfo& loops)
      : region_(region), loops_(loops) {}

  // Blocks come in reverse post-order, which is then the order of siblings.
  void Add(llvm::BasicBlock* block, const llvm::BasicBlock* dominator) {
    const llvm::Loop* level = loops_.getLoopFor(block);
    if (level->getHeader() == block) level = level->getParentLoop();
    const llvm::Loop* inner = loops_.getLoopFor(dominator);
    if (inner == level) return inside_[dominator].push_back(block);
    while (inner->getParentLoop() != level) inner = inner->getParentLoop();
    after_[inner->getHeader()].push_back(block);
  }

  int Place(llvm::BasicBlock* block, int parent) {
    std::vector<Node>& nodes = region_.nodes;
    const auto at = static_cast<int>(nodes.size());
    region_.positions[block] = at;
    nodes.push_back(
        {.block = block, .loop = loops_.getLoopFor(block), .parent = parent});
    for (llvm::BasicBlock* child : inside_.lookup(block)) {
      const int position = Place(child, at);
      nodes[at].inside.push_back(position);
    }
    if (at != 0 && loops_.isLoopHeader(block))
      nodes[at].loop_end = static_cast<int>(nodes.size());
    for (llvm::BasicBlock* child : after_.lookup(block)) {
      const int position = Place(child, at);
      nodes[at].after.push_back(position);
    }
    return at;
  }

 private:
  using Children = llvm::DenseMap<const llvm::BasicBlock*,
                                  llvm::SmallVector<llvm::BasicBlock*, 2>>;
  Region& region_;
  const llvm::LoopInfo& loops_;
  Children inside_;
  Children after_;
};

// That is so if no edge leaves the nodes from the parent up to this one.
bool AlwaysFollows(const Region& region, int at) {
  const int parent = region.nodes[at].parent;
  const Node& above = region.nodes[parent];
  const bool is_after = above.HeadsInnerLoop() && at >= above.loop_end;
  for (int from = parent; from < at; ++from) {
    for (const llvm::BasicBlock* next :
         llvm::successors(region.nodes[from].block)) {
      const int to = region.TargetOf(next);
      if (to > at || to < (is_after ? parent : parent + 1)) return false;
    }
  }
  return true;
}

void FindCounters(Region& region, llvm::ScalarEvolution& evolution) {
  for (llvm::PHINode& phi : region.loop->getHeader()->phis()) {
    if (!evolution.isSCEVable(phi.getType()) ||
        phi.getType()->getScalarSizeInBits() > 64)
      continue;
    const auto* counter =
        llvm::dyn_cast<llvm::SCEVAddRecExpr>(evolution.getSCEV(&phi));
    if (counter == nullptr || counter->getLoop() != region.loop) continue;
    const llvm::SCEV* step = counter->getStepRecurrence(evolution);
    if (IsKnownAhead(step, *region.loop, evolution))
      region.counters.emplace_back(&phi, step);
  }
}

}  // namespace

absl::Status Declined(const llvm::Twine& reason) {
  return absl::FailedPreconditionError(reason.str());
}

absl::StatusOr<Region> Region::Of(llvm::Loop& loop, llvm::LoopInfo& loops,
                                  const llvm::DominatorTree& dominators,
                                  llvm::ScalarEvolution& evolution) {
  if (loop.getNumBlocks() > kMaxBlocks)
    return Declined("it has too many branches");
  llvm::LoopBlocksRPO order(&loop);
  order.perform(&loops);
  const auto is_plain = [](const llvm::BasicBlock* block) {
    return !block->hasAddressTaken() &&
           llvm::isa<llvm::BranchInst, llvm::SwitchInst>(
               block->getTerminator());
  };
  if (loop.getLoopLatch() == nullptr || loop.getLoopPredecessor() == nullptr ||
      !is_plain(loop.getLoopPredecessor()) || !llvm::all_of(order, is_plain) ||
      llvm::containsIrreducibleCFG<const llvm::BasicBlock*>(order, loops))
    return Declined("its control flow is not made of branches and loops");

  Region region;
  region.loop = &loop;
  if (absl::Status found = FindCount(region, dominators, evolution);
      !found.ok())
    return found;
  const BlockSet end = FindEnd(region);
  TreeBuilder tree(region, loops);
  for (llvm::BasicBlock* block : llvm::drop_begin(order)) {
    if (!end.contains(block))
      tree.Add(block, dominators.getNode(block)->getIDom()->getBlock());
  }
  tree.Place(loop.getHeader(), -1);
  for (const auto [at, node] : llvm::enumerate(region.nodes)) {
    node.always_follows =
        at == 0 || AlwaysFollows(region, static_cast<int>(at));
    llvm::append_range(region.instructions,
                       llvm::make_pointer_range(*node.block));
  }
  FindCounters(region, evolution);
  return region;
}

int Region::PositionOf(const llvm::BasicBlock* block) const {
  return positions.lookup_or(block, -1);
}

int Region::PositionOf(const llvm::Value& value) const {
  const auto* inst = llvm::dyn_cast<llvm::Instruction>(&value);
  return inst == nullptr ? -1 : PositionOf(inst->getParent());
}

int Region::TargetOf(const llvm::BasicBlock* block) const {
  return block == nodes.front().block ? -1 : PositionOf(block);
}

const llvm::SCEV* Region::StepOf(const llvm::Value& value) const {
  for (const auto [phi, step] : counters) {
    if (phi == &value) return step;
  }
  return nullptr;
}

int Region::InnerLoopAround(int position) const {
  const llvm::Loop* inner = nodes[position].loop;
  if (inner == loop) return -1;
  while (inner->getParentLoop() != loop) inner = inner->getParentLoop();
  return PositionOf(inner->getHeader());
}

llvm::Value* Region::ConditionOf(int position) const {
  llvm::BasicBlock* block = nodes[position].block;
  const auto targets = DistinctSuccessors(block);
  const bool matters =
      targets.size() > 1 && llvm::any_of(targets, [&](const auto* target) {
        return TargetOf(target) >= 0;
      });
  return matters ? block->getTerminator()->getOperand(0) : nullptr;
}

llvm::SmallVector<llvm::BasicBlock*, 2> DistinctSuccessors(
    llvm::BasicBlock* block) {
  llvm::SmallVector<llvm::BasicBlock*, 2> targets;
  for (llvm::BasicBlock* target : llvm::successors(block)) {
    if (!llvm::is_contained(targets, target)) targets.push_back(target);
  }
  return targets;
}

}  // namespace matlower::stack
