#include "cc/amx/tile_variables.h"

#include <cstddef>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "cc/amx/tile_shapes.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/CFG.h"

namespace matlower {
namespace {

bool IsTilePhi(const llvm::PHINode& phi) { return IsTile(&phi); }

void StepBackwards(const TileStep& step, TileVariableSet& live) {
  if (step.written) live.reset(*step.written);
  for (const TileVariable variable : step.read) live.set(variable);
}

}  // namespace

llvm::SmallVector<TileVariable, 3> TileStep::Operands() const {
  llvm::SmallVector<TileVariable, 3> operands = read;
  if (written && !llvm::is_contained(read, *written)) {
    operands.insert(operands.begin(), *written);
  }
  return operands;
}

TileVariables::TileVariables(llvm::Function& fn) {
  llvm::SmallVector<llvm::BasicBlock*> merges;
  for (llvm::BasicBlock& block : fn) {
    if (llvm::any_of(block.phis(), IsTilePhi)) merges.push_back(&block);
  }
  llvm::for_each(merges, SplitEdgesInto);
  CollectSteps(fn);
  Analyze();
  Coalesce(fn);
  Analyze();
}

llvm::ArrayRef<TileStep> TileVariables::StepsOf(llvm::BasicBlock* block) const {
  const auto* found = steps_.find(block);
  if (found == steps_.end()) return {};
  return found->second;
}

// Starts with a variable for each value and a copy wherever one might be
// needed, which is right whatever the lives are.
void TileVariables::CollectSteps(llvm::Function& fn) {
  const auto shapes = TileRegisterShapes(fn).value_or(
      llvm::DenseMap<llvm::Value*, TileShape>());
  const auto fresh = [&](llvm::Value* like) {
    shapes_.push_back(shapes.lookup(like));
    return static_cast<TileVariable>(shapes_.size() - 1);
  };
  llvm::DenseMap<llvm::Value*, TileVariable> variables;
  llvm::DenseMap<llvm::Value*, TileVariable> arrivals;  // Of phis.
  const llvm::ReversePostOrderTraversal<llvm::Function*> order(&fn);
  for (llvm::BasicBlock* block : order) {
    for (llvm::Instruction& inst : *block) {
      if (IsTile(&inst)) variables[&inst] = fresh(&inst);
      if (IsTile(&inst) || TileOp::Match(&inst)) tile_code_.push_back(&inst);
      if (IsTile(&inst) && llvm::isa<llvm::PHINode>(inst)) {
        arrivals[&inst] = fresh(&inst);
      }
    }
  }
  for (llvm::BasicBlock* block : order) {
    std::vector<TileStep> steps;
    const auto copy = [&](llvm::Instruction* position, TileVariable to,
                          llvm::Value* from) {
      const auto zero = TileOp::Match(from);
      if (zero && zero->kind() == TileOpKind::kZero) {
        steps.push_back({position, zero, to, {}});
      } else {
        steps.push_back({position, std::nullopt, to, {variables.at(from)}});
      }
      return to;
    };
    for (llvm::Instruction& inst : *block) {
      if (arrivals.contains(&inst)) {
        steps.push_back({&*block->getFirstInsertionPt(),
                         std::nullopt,
                         variables.at(&inst),
                         {arrivals.at(&inst)}});
      }
      const auto op = TileOp::Match(&inst);
      if (!op) continue;
      TileStep step{&inst, op, std::nullopt, {}};
      if (IsTile(&inst)) step.written = variables.at(&inst);
      for (llvm::Value* tile : op->tiles()) {
        TileVariable variable = variables.at(tile);
        if (step.written && step.read.empty()) {
          variable = copy(&inst, *step.written, tile);
        } else if (llvm::is_contained(step.read, variable)) {
          variable = copy(&inst, fresh(tile), tile);
        }
        step.read.push_back(variable);
      }
      steps.push_back(std::move(step));
    }
    for (llvm::BasicBlock* next : llvm::SmallSetVector<llvm::BasicBlock*, 2>(
             llvm::succ_begin(block), llvm::succ_end(block))) {
      for (llvm::PHINode& phi :
           llvm::make_filter_range(next->phis(), IsTilePhi)) {
        copy(block->getTerminator(), arrivals.at(&phi),
             phi.getIncomingValueForBlock(block));
      }
    }
    steps_[block] = std::move(steps);
  }
  // A zero is made anew for each copy of it, which may leave it unread.
  TileVariableSet read;
  for (const auto& [block, steps] : steps_) {
    for (const TileStep& step : steps) {
      for (const TileVariable variable : step.read) read.set(variable);
    }
  }
  for (auto& [block, steps] : steps_) {
    std::erase_if(steps, [&](const TileStep& step) {
      return step.op && step.op->kind() == TileOpKind::kZero && step.written &&
             !read.test(*step.written);
    });
  }
}

std::vector<TileVariableSet> TileVariables::LiveAround(
    llvm::BasicBlock* block) const {
  const llvm::ArrayRef<TileStep> steps = StepsOf(block);
  std::vector<TileVariableSet> live(steps.size() + 1);
  for (llvm::BasicBlock* next : llvm::successors(block)) {
    live.back() |= LiveInto(next);
  }
  for (size_t i = steps.size(); i-- > 0;) {
    live[i] = live[i + 1];
    StepBackwards(steps[i], live[i]);
  }
  return live;
}

void TileVariables::Analyze() {
  live_in_.clear();
  for (bool changed = true; changed;) {
    changed = false;
    for (const auto& [block, steps] : llvm::reverse(steps_)) {
      const TileVariableSet live = LiveAround(block).front();
      changed |= live_in_[block] |= live;
    }
  }
  interference_.assign(shapes_.size(), {});
  const auto separate = [&](TileVariable a, TileVariable b) {
    if (a == b) return;
    interference_[a].set(b);
    interference_[b].set(a);
  };
  for (const auto& [block, steps] : steps_) {
    const std::vector<TileVariableSet> live = LiveAround(block);
    for (const auto& [index, step] : llvm::enumerate(steps)) {
      if (!step.written) continue;
      for (const TileVariable other : live[index + 1]) {
        // A copy and its source hold the same bytes.
        if (step.op || other != step.read.front()) {
          separate(*step.written, other);
        }
      }
      for (const TileVariable a : step.read) {
        for (const TileVariable b : step.read) separate(a, b);
      }
    }
  }
}

// Merges the two sides of each copy that can share a place, innermost first.
void TileVariables::Coalesce(llvm::Function& fn) {
  const llvm::LoopInfo loops{llvm::DominatorTree(fn)};
  std::vector<const TileStep*> copies;
  for (const auto& [block, steps] : steps_) {
    for (const TileStep& step : steps) {
      if (!step.op) copies.push_back(&step);
    }
  }
  llvm::stable_sort(copies, [&](const TileStep* a, const TileStep* b) {
    return loops.getLoopDepth(a->position->getParent()) >
           loops.getLoopDepth(b->position->getParent());
  });
  std::vector<TileVariable> leaders(shapes_.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader = [&](TileVariable variable) {
    while (leaders[variable] != variable) {
      variable = leaders[variable] = leaders[leaders[variable]];
    }
    return variable;
  };
  for (const TileStep* copy : copies) {
    const TileVariable to = leader(copy->Operands().front());
    const TileVariable from = leader(copy->read.front());
    if (to == from || Interfere(to, from) || shapes_[to] != shapes_[from]) {
      continue;
    }
    leaders[to] = from;
    interference_[from] |= interference_[to];
    for (const TileVariable other : interference_[to]) {
      interference_[other].set(from);
    }
  }
  for (auto& [block, steps] : steps_) {
    for (TileStep& step : steps) {
      if (step.written) step.written = leader(*step.written);
      for (TileVariable& variable : step.read) variable = leader(variable);
    }
    std::erase_if(steps, [](const TileStep& step) {
      return !step.op && step.written == step.read.front();
    });
  }
}

void TileVariables::EraseTileValues() {
  for (llvm::Instruction* inst : tile_code_) inst->dropAllReferences();
  for (llvm::Instruction* inst : tile_code_) inst->eraseFromParent();
  tile_code_.clear();
  steps_.clear();
}

llvm::AllocaInst* TileSlots::Of(TileVariable variable) {
  for (const Slot& slot : slots_) {
    if (slot.tenants.test(variable)) return slot.memory;
  }
  auto slot = llvm::find_if(slots_, [&](const Slot& candidate) {
    return !candidate.tenants.intersects(variables_.InterferingWith(variable));
  });
  if (slot == slots_.end()) {
    slot = slots_.insert(slot, {CreateTileSlot(fn_, "tile"), {}});
  }
  slot->tenants.set(variable);
  return slot->memory;
}

}  // namespace matlower
