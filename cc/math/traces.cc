#include "cc/math/traces.h"

#include <cstdint>

#include "cc/ir/math_ops.h"
#include "cc/memory/clobbers.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/PostDominators.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/ProfDataUtils.h"

namespace matlower::math {
namespace {

// These keep the time linear: the instructions that one move may take along,
// and those that a load may pass.
constexpr size_t kMaxMoved = 256;
constexpr int64_t kMaxPassed = 512;
// A branch counts as a check if one side is this many times as likely.
constexpr uint64_t kCheckOdds = 100;

llvm::BasicBlock* UsualSuccessor(llvm::BasicBlock& block) {
  uint64_t taken = 0;
  uint64_t not_taken = 0;
  const llvm::Instruction& exit = *block.getTerminator();
  if (!llvm::isa<llvm::BranchInst>(exit) ||
      !llvm::extractBranchWeights(exit, taken, not_taken))
    return nullptr;
  return taken > kCheckOdds * not_taken   ? exit.getSuccessor(0)
         : not_taken > kCheckOdds * taken ? exit.getSuccessor(1)
                                          : nullptr;
}

}  // namespace

Traces::Traces(llvm::Function& function)
    : aliases_(function),
      dominators_(aliases_.dominators()),
      loops_(dominators_) {
  const llvm::PostDominatorTree ends(function);
  for (llvm::BasicBlock* block :
       llvm::ReversePostOrderTraversal<llvm::Function*>(&function)) {
    if (trace_of_.try_emplace(block, traces_.size()).second)
      traces_.emplace_back();
    const size_t trace = trace_of_[block];
    traces_[trace].push_back(block);
    llvm::BasicBlock* next = UsualSuccessor(*block);
    if (next == nullptr) next = ends.getNode(block)->getIDom()->getBlock();
    if (next != nullptr && dominators_.properlyDominates(block, next) &&
        dominators_.getNode(next)->getIDom()->getBlock() == block &&
        loops_.getLoopFor(next) == loops_.getLoopFor(block)) {
      trace_of_.try_emplace(next, trace);
    }
  }
}

bool Traces::IsInInnermostLoop(const Trace& trace) const {
  const llvm::Loop* loop = loops_.getLoopFor(trace.front());
  return loop != nullptr && loop->isInnermost();
}

bool Traces::AreOnOne(const llvm::Instruction& a,
                      const llvm::Instruction& b) const {
  return a.getParent() != nullptr && b.getParent() != nullptr &&
         trace_of_.at(a.getParent()) == trace_of_.at(b.getParent());
}

bool Traces::Precedes(const llvm::Instruction& a,
                      const llvm::Instruction& b) const {
  return &a != &b && dominators_.dominates(&a, &b);
}

llvm::Instruction& Traces::FirstOf(
    llvm::ArrayRef<llvm::Value*> instructions) const {
  return *llvm::cast<llvm::Instruction>(
      *llvm::min_element(instructions, [&](llvm::Value* a, llvm::Value* b) {
        return Precedes(*llvm::cast<llvm::Instruction>(a),
                        *llvm::cast<llvm::Instruction>(b));
      }));
}

bool Traces::CanMoveUp(const llvm::Instruction& inst,
                       const llvm::Instruction& point) {
  if (&inst == &point || !AreOnOne(inst, point)) return false;
  const auto* load = llvm::dyn_cast<llvm::LoadInst>(&inst);
  if (load == nullptr) {
    return MathFunctionOf(inst) || (!inst.mayReadFromMemory() &&
                                    llvm::isSafeToSpeculativelyExecute(&inst));
  }
  const llvm::MemoryLocation place = llvm::MemoryLocation::get(load);
  const auto is_in_the_way = [&](const llvm::Instruction& other) {
    return !llvm::isGuaranteedToTransferExecutionToSuccessor(&other) ||
           MayClobber(other, place, &aliases_.results());
  };
  return load->isSimple() && load->getParent() == point.getParent() &&
         !is_in_the_way(point) &&
         NoneBetween(point, *load, BackwardWalk(kMaxPassed), is_in_the_way);
}

bool Traces::MakeAvailable(llvm::Value* value, llvm::Instruction& point,
                           llvm::ArrayRef<llvm::Value*> fixed) {
  llvm::SmallSetVector<llvm::Instruction*, 16> needed;
  const auto need = [&](llvm::Value* operand) {
    auto* inst = llvm::dyn_cast<llvm::Instruction>(operand);
    if (inst != nullptr && !Precedes(*inst, point)) needed.insert(inst);
  };
  need(value);
  for (size_t next = 0; next < needed.size(); ++next) {
    llvm::Instruction* inst = needed[next];
    if (next == kMaxMoved || llvm::is_contained(fixed, inst) ||
        !CanMoveUp(*inst, point))
      return false;
    llvm::for_each(inst->operand_values(), need);
  }
  auto ordered = needed.takeVector();
  llvm::sort(ordered,
             [&](const llvm::Instruction* a, const llvm::Instruction* b) {
               return Precedes(*a, *b);
             });
  for (llvm::Instruction* inst : ordered) {
    if (!llvm::isa<llvm::LoadInst>(inst))
      inst->dropUBImplyingAttrsAndMetadata();
    inst->moveBefore(point.getIterator());
  }
  return true;
}

bool Traces::MakeOperandsAvailable(llvm::Instruction& user,
                                   llvm::Instruction& point,
                                   llvm::ArrayRef<llvm::Value*> fixed) {
  return llvm::all_of(user.operand_values(), [&](llvm::Value* operand) {
    return MakeAvailable(operand, point, fixed);
  });
}

}  // namespace matlower::math
