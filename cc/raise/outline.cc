#include "cc/raise/outline.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "absl/status/status.h"
#include "cc/memory/clobbers.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/LoopIterator.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"

namespace matlower::raising {
namespace {

constexpr int64_t kMaxTrips = int64_t{1} << 20;
constexpr size_t kMaxInstructions = 400;

class Outliner {
 public:
  Outliner(const llvm::Loop& root, const NestAnalyses& analyses)
      : analyses_(analyses) {
    outline_.space.root = &root;
    outline_.space.trips.fill(1);
    outline_.unconditional = std::numeric_limits<size_t>::max();
  }

  absl::StatusOr<Outline> Run() && {
    if (absl::Status status = AddLoop(*outline_.space.root); !status.ok()) {
      return HasUnknownSize()
                 ? absl::UnavailableError("its sizes are not constant")
                 : status;
    }
    NoteBranch();
    FindInvariants();
    return std::move(outline_);
  }

 private:
  bool HasUnknownSize() const {
    return llvm::any_of(
        outline_.space.root->getLoopsInPreorder(), [&](const llvm::Loop* loop) {
          const llvm::SCEV* most =
              analyses_.evolution.getSymbolicMaxBackedgeTakenCount(loop);
          return llvm::isa<llvm::SCEVCouldNotCompute>(most) ||
                 llvm::SCEVExprContains(most, llvm::IsaPred<llvm::SCEVUnknown>);
        });
  }

  void NoteBranch() {
    outline_.unconditional =
        std::min(outline_.unconditional, outline_.code.size());
  }

  absl::Status CountTrips(const llvm::Loop& loop) {
    const llvm::BasicBlock* exiting = loop.getExitingBlock();
    if (exiting == nullptr || loop.getLoopLatch() == nullptr ||
        loop.getLoopPredecessor() == nullptr ||
        loop.getExitBlock() == nullptr ||
        analyses_.loops.getLoopFor(exiting) != &loop ||
        !llvm::isa<llvm::BranchInst>(
            loop.getLoopPredecessor()->getTerminator()))
      return absl::InvalidArgumentError("a loop may be left early");
    const auto* repeats = llvm::dyn_cast<llvm::SCEVConstant>(
        analyses_.evolution.getBackedgeTakenCount(&loop));
    if (repeats == nullptr)
      return absl::InvalidArgumentError("a loop's number of trips varies");
    const int64_t trips =
        static_cast<int64_t>(repeats->getAPInt().getLimitedValue(kMaxTrips)) +
        (exiting == loop.getLoopLatch() ? 1 : 0);
    const auto dim = static_cast<int>(outline_.space.dims.size());
    if (trips == 0) return absl::InvalidArgumentError("a loop has no trips");
    // The last dimension is kept for the bytes of a memset or a memcpy.
    if (trips >= kMaxTrips || dim == kMaxDims - 1)
      return absl::InvalidArgumentError("the nest is too large");
    if (trips > 1) {
      outline_.space.dims[&loop] = dim;
      outline_.space.trips[dim] = trips;
    }
    return absl::OkStatus();
  }

  absl::Status AddLoop(const llvm::Loop& loop) {
    if (absl::Status status = CountTrips(loop); !status.ok()) return status;
    const llvm::BasicBlock* exiting = loop.getExitingBlock();
    bool is_head = exiting != loop.getLoopLatch();
    llvm::LoopBlocksRPO blocks(const_cast<llvm::Loop*>(&loop));
    blocks.perform(&analyses_.loops);
    llvm::SmallPtrSet<const llvm::BasicBlock*, 8> seen;
    for (llvm::BasicBlock* block : blocks) {
      seen.insert(block);
      const llvm::Loop* inner = analyses_.loops.getLoopFor(block);
      if (inner != &loop) {
        if (inner->getParentLoop() != &loop || inner->getHeader() != block)
          continue;
        if (is_head)
          return absl::InvalidArgumentError("a loop is left from its middle");
        if (absl::Status status = AddLoop(*inner); !status.ok()) return status;
        outline_.ends.push_back({inner, outline_.code.size()});
        continue;
      }
      for (llvm::Instruction& inst : *block) {
        if (!inst.isTerminator()) outline_.code.push_back(&inst);
      }
      if (outline_.code.size() > kMaxInstructions)
        return absl::InvalidArgumentError("the nest is too large");
      if (!llvm::isa<llvm::BranchInst>(block->getTerminator()) ||
          block->hasAddressTaken() ||
          llvm::any_of(llvm::successors(block), [&](llvm::BasicBlock* next) {
            return next != loop.getHeader() && seen.contains(next);
          }))
        return absl::InvalidArgumentError("its control flow is not simple");
      if (is_head) outline_.heads.insert(block);
      if (block == exiting) {
        is_head = false;
      } else if (block->getSingleSuccessor() == nullptr) {
        NoteBranch();
      }
    }
    return absl::OkStatus();
  }

  // LLVM has yet to hoist such work as the load of `matrix->data`.
  void FindInvariants() {
    for (llvm::Instruction* inst :
         llvm::ArrayRef(outline_.code).take_front(outline_.unconditional)) {
      // What follows such an instruction might never have run.
      if (!llvm::isGuaranteedToTransferExecutionToSuccessor(inst)) return;
      if (!llvm::isa<llvm::PHINode, llvm::AllocaInst>(inst) &&
          !inst->mayHaveSideEffects() && !inst->getType()->isVoidTy() &&
          llvm::all_of(inst->operand_values(),
                       [&](llvm::Value* operand) {
                         return outline_.space.IsInvariant(operand);
                       }) &&
          (!inst->mayReadFromMemory() || IsUnchanged(*inst)))
        outline_.space.invariants.insert(inst);
    }
  }

  bool IsUnchanged(const llvm::Instruction& reader) const {
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(&reader);
    if (load == nullptr || !load->isSimple()) return false;
    // A scope that is declared in the nest holds for one trip only.
    llvm::MemoryLocation place = llvm::MemoryLocation::get(load);
    place.AATags.Scope = place.AATags.NoAlias = nullptr;
    return llvm::none_of(outline_.code, [&](const llvm::Instruction* inst) {
      return MayClobber(*inst, place, &analyses_.aliases);
    });
  }

  const NestAnalyses& analyses_;
  Outline outline_;
};

}  // namespace

absl::StatusOr<Outline> OutlineNest(const llvm::Loop& root,
                                    const NestAnalyses& analyses) {
  return Outliner(root, analyses).Run();
}

bool IsHint(const llvm::Instruction& inst) {
  return llvm::isa<llvm::AssumeInst, llvm::NoAliasScopeDeclInst>(inst) ||
         inst.isDebugOrPseudoInst();
}

}  // namespace matlower::raising
