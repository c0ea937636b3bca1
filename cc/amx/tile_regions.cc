#include "cc/amx/tile_regions.h"

#include <cstddef>
#include <utility>
#include <vector>

#include "cc/amx/tile_phis.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/CFG.h"

namespace matlower {
namespace {

using Blocks = llvm::SmallSetVector<llvm::BasicBlock*, 16>;

constexpr size_t kSmallRegion = 64;  // In variables.

bool ClobbersTiles(const llvm::Instruction& inst) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&inst);
  if (call == nullptr) return false;
  // The library routines behind intrinsics such as memcpy use no tiles.
  return !llvm::isa<llvm::IntrinsicInst>(call) || UsesTileRegisters(inst) ||
         call->getCalledFunction()->getName().starts_with("llvm.coro.");
}

bool ClobbersTilesIn(llvm::BasicBlock::iterator begin,
                     llvm::BasicBlock::iterator end) {
  return std::any_of(begin, end, ClobbersTiles);
}

// Code for a tile instruction replaces it, so what follows goes after it.
llvm::Instruction* After(const TileStep& step) {
  const bool is_replaced = step.op && step.op->call() == step.position;
  return is_replaced ? step.position->getNextNode() : step.position;
}

class RegionFinder {
 public:
  RegionFinder(llvm::Function& fn, const TileVariables& variables)
      : variables_(variables), paths_(fn), loops_(paths_.dominators()) {}

  std::vector<TileRegion> Run() {
    if (!TryBlocks(Hull())) {
      llvm::SmallVector<llvm::Loop*> pending(loops_.begin(), loops_.end());
      while (!pending.empty()) {
        llvm::Loop* loop = pending.pop_back_val();
        if (!TryBlocks(Blocks(loop->block_begin(), loop->block_end()))) {
          llvm::append_range(pending, loop->getSubLoops());
        }
      }
    }
    for (const auto& [block, steps] : variables_.blocks()) {
      if (!covered_.contains(block)) AddRuns(block);
    }
    return std::move(regions_);
  }

 private:
  // The blocks on paths from one step to another.
  Blocks Hull() const {
    Blocks after;
    for (const auto& [block, steps] : variables_.blocks()) {
      if (!steps.empty()) after.insert(block);
    }
    Blocks before = after;
    for (size_t next = 0; next < after.size(); ++next) {
      after.insert_range(llvm::successors(after[next]));
    }
    for (size_t next = 0; next < before.size(); ++next) {
      before.insert_range(llvm::predecessors(before[next]));
    }
    after.remove_if(
        [&](llvm::BasicBlock* block) { return !before.contains(block); });
    return after;
  }

  // The registers, as bits, that `variable` can't share.
  unsigned TakenFrom(TileVariable variable, const TileRegion& region) const {
    unsigned taken = 0;
    // A long-lived variable meets many small regions, and many rivals in all.
    if (region.registers.size() <= kSmallRegion) {
      for (const auto& [other, number] : region.registers) {
        if (variables_.Interfere(other, variable)) taken |= 1U << number;
      }
      return taken;
    }
    for (const TileVariable other : variables_.InterferingWith(variable)) {
      const auto* found = region.registers.find(other);
      if (found != region.registers.end()) taken |= 1U << found->second;
    }
    return taken;
  }

  // Gives `variable` the first register of its shape that it can share.
  bool Assign(TileVariable variable, TileRegion& region) const {
    if (region.registers.contains(variable)) return true;
    const unsigned taken = TakenFrom(variable, region);
    const TileShape& shape = variables_.ShapeOf(variable);
    unsigned chosen = 0;
    while (chosen < region.shapes.size() &&
           (region.shapes[chosen] != shape || (taken >> chosen & 1) != 0)) {
      ++chosen;
    }
    if (chosen == kTileRegisters) return false;
    if (chosen == region.shapes.size()) region.shapes.push_back(shape);
    region.registers[variable] = chosen;
    return true;
  }

  // Leaves `region` as it was if the registers don't suffice.
  bool Add(const TileStep& step, TileRegion& region) const {
    const size_t variables = region.registers.size();
    const size_t registers = region.shapes.size();
    for (const TileVariable variable : step.Operands()) {
      if (Assign(variable, region)) continue;
      while (region.registers.size() > variables) region.registers.pop_back();
      region.shapes.truncate(registers);
      return false;
    }
    region.steps.push_back(&step);
    return true;
  }

  // Adds the ways into and out of `block`. False if code can't go there, or if
  // the part of the block inside the region clobbers tiles.
  bool AddBoundaries(llvm::BasicBlock* block, const Blocks& blocks,
                     TileRegion& region) const {
    const auto inside = [&](llvm::BasicBlock* other) {
      return blocks.contains(other);
    };
    const llvm::ArrayRef<TileStep> steps = variables_.StepsOf(block);
    llvm::BasicBlock::iterator begin = block->begin();
    llvm::BasicBlock::iterator end = block->end();
    if (llvm::none_of(llvm::predecessors(block), inside)) {
      begin = steps.front().position->getIterator();
      region.entries.push_back(
          {.position = &*begin, .live = variables_.LiveInto(block)});
      if (!paths_.RunsTiles(block)) return false;
    } else {
      for (llvm::BasicBlock* from :
           Blocks(llvm::pred_begin(block), llvm::pred_end(block))) {
        if (inside(from)) continue;
        if (!CanSplitEdge(from, block) || !paths_.RunsTiles(block))
          return false;
        region.entries.push_back(
            {.from = from, .to = block, .live = variables_.LiveInto(block)});
      }
    }
    if (llvm::none_of(llvm::successors(block), inside)) {
      end = After(steps.back())->getIterator();
      region.exits.push_back(
          {.position = &*end, .live = variables_.LiveAround(block).back()});
    } else {
      for (llvm::BasicBlock* to :
           Blocks(llvm::succ_begin(block), llvm::succ_end(block))) {
        if (inside(to)) continue;
        if (!CanSplitEdge(block, to)) return false;
        region.exits.push_back(
            {.from = block, .to = to, .live = variables_.LiveInto(to)});
      }
    }
    return !ClobbersTilesIn(begin, end);
  }

  bool TryBlocks(const Blocks& blocks) {
    TileRegion region;
    for (llvm::BasicBlock* block : blocks) {
      if (!AddBoundaries(block, blocks, region)) return false;
      for (const TileStep& step : variables_.StepsOf(block)) {
        if (!Add(step, region)) return false;
      }
    }
    for (const TileBoundary& entry : region.entries) {
      const llvm::Instruction* point = entry.position != nullptr
                                           ? entry.position
                                           : entry.from->getTerminator();
      for (const TileShape& shape : region.shapes) {
        if (!shape.IsKnownAt(point, paths_.dominators())) return false;
      }
    }
    covered_.insert_range(blocks);
    if (!region.steps.empty()) regions_.push_back(std::move(region));
    return true;
  }

  void AddRuns(llvm::BasicBlock* block) {
    const llvm::ArrayRef<TileStep> steps = variables_.StepsOf(block);
    const std::vector<TileVariableSet> live = variables_.LiveAround(block);
    const auto is_clobbered_before = [&](size_t step) {
      return step == 0 || ClobbersTilesIn(After(steps[step - 1])->getIterator(),
                                          steps[step].position->getIterator());
    };
    for (size_t next = 0; next < steps.size();) {
      llvm::Instruction* start = steps[next].position;
      const auto is_known = [&](TileVariable variable) {
        return variables_.ShapeOf(variable).IsKnownAt(start,
                                                      paths_.dominators());
      };
      TileRegion region;
      region.follows_previous = !is_clobbered_before(next);
      region.entries.push_back({.position = start, .live = live[next]});
      Add(steps[next++], region);
      while (next < steps.size() && !is_clobbered_before(next) &&
             llvm::all_of(steps[next].Operands(), is_known) &&
             Add(steps[next], region)) {
        ++next;
      }
      region.exits.push_back(
          {.position = After(steps[next - 1]), .live = live[next]});
      regions_.push_back(std::move(region));
    }
  }

  const TileVariables& variables_;
  const TilePaths paths_;
  const llvm::LoopInfo loops_;
  llvm::SmallPtrSet<llvm::BasicBlock*, 16> covered_;
  std::vector<TileRegion> regions_;
};

}  // namespace

std::vector<TileRegion> FindTileRegions(llvm::Function& fn,
                                        const TileVariables& variables) {
  return RegionFinder(fn, variables).Run();
}

}  // namespace matlower
