#include "cc/hoist/shared_work.h"

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "cc/ir/math_ops.h"
#include "cc/ir/matrix_loops.h"
#include "cc/ir/matrix_ops.h"
#include "cc/memory/clobbers.h"
#include "cc/memory/memory_op.h"
#include "cc/plan/registers.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"

namespace matlower {
namespace {

constexpr uint64_t kMinTrips = 4;
// These bound the time here, and that of the tests.
constexpr size_t kMaxWriters = 32;
constexpr size_t kMaxTests = 16;
// This bounds all that is hoisted from one loop, which is copied, and must
// leave room on the stack.
constexpr int64_t kMaxBytes = 128 << 10;

int64_t BytesOf(const llvm::Value& matrix) {
  return LaneCount(matrix.getType()) * matrix.getType()->getScalarSizeInBits() /
         8;
}

llvm::Value* PointerOf(const llvm::Instruction& access) {
  return MemoryOp::Of(access).value_or(MemoryOp()).pointer;
}

// Whether `use` is the matrix in a row times a matrix, which is then
// transposed.
bool IsReadTransposed(const llvm::Use& use) {
  const auto* product = llvm::dyn_cast<MatrixMultiply>(use.getUser());
  return product != nullptr && use.getOperandNo() == 1 &&
         product->shape().rows == 1 && product->shape().cols > 1;
}

class Finder {
 public:
  Finder(llvm::Loop& loop, const llvm::DominatorTree& dominators,
         llvm::ScalarEvolution& evolution, llvm::AAResults& aliases)
      : loop_(loop),
        dominators_(dominators),
        evolution_(evolution),
        aliases_(aliases) {
    found_.loop = &loop;
  }

  absl::StatusOr<SharedWork> Find(const ShapeMap& shapes,
                                  const Target& target) && {
    const llvm::Instruction* shared = FindSharedMatrix();
    if (const char* obstacle = CheckLoop())
      return Decline(shared != nullptr ? obstacle : nullptr);
    ListOpening();
    ListCandidates();
    KeepWorthwhile(shapes, target);
    int64_t bytes = 0;
    for (llvm::Instruction* inst : found_.instructions) {
      bytes += BytesOf(*inst);
      for (llvm::Instruction* store : writers_of_.lookup(inst)) {
        found_.may_overlap.emplace_back(inst, store);
        for (llvm::Instruction* access : {inst, store})
          found_.addresses[access] = FirstAndLast(*access);
      }
    }
    if (bytes > kMaxBytes) return Decline("it would take too much room");
    if (found_.may_overlap.size() > kMaxTests)
      return Decline("too many stores may overlap it; try restrict");
    if (found_.instructions.empty() && shared != nullptr) {
      return Decline(llvm::is_contained(opening_, shared)
                         ? obstacles_.lookup(shared)
                         : "it comes after a branch");
    }
    return std::move(found_);
  }

 private:
  // With no `obstacle`, there is just nothing to gain.
  static absl::StatusOr<SharedWork> Decline(const char* obstacle) {
    if (obstacle == nullptr) return SharedWork();
    return absl::FailedPreconditionError(obstacle);
  }

  // A matrix that each trip loads from one address and does not store there.
  const llvm::Instruction* FindSharedMatrix() const {
    llvm::SmallVector<const llvm::Instruction*> loads;
    llvm::SmallPtrSet<const llvm::Value*, 8> written;
    for (const llvm::BasicBlock* block : loop_.blocks()) {
      for (const llvm::Instruction& inst : *block) {
        const std::optional<MemoryOp> op = MemoryOp::Of(inst);
        if (!op || !op->type->isVectorTy() ||
            !loop_.isLoopInvariant(op->pointer))
          continue;
        if (op->stored != nullptr) {
          written.insert(op->pointer);
        } else {
          loads.push_back(&inst);
        }
      }
    }
    const auto* found = llvm::find_if(loads, [&](const auto* load) {
      return !written.contains(PointerOf(*load));
    });
    return found != loads.end() ? *found : nullptr;
  }

  // Counts the trips and lists the writers. Returns what stands in the way.
  const char* CheckLoop() {
    const llvm::BasicBlock* latch = loop_.getLoopLatch();
    if (latch == nullptr || loop_.getExitingBlock() != latch ||
        !llvm::isa<llvm::BranchInst>(latch->getTerminator()))
      return "the loop may end in the middle of a trip";
    found_.repeats = evolution_.getBackedgeTakenCount(&loop_);
    if (!IsKnownAhead(found_.repeats, loop_, evolution_))
      return "the number of trips is not known ahead";
    const unsigned most = evolution_.getSmallConstantMaxTripCount(&loop_);
    if (most != 0 && most < kMinTrips) return "the loop has too few trips";
    for (llvm::BasicBlock* block : loop_.blocks()) {
      for (llvm::Instruction& inst : *block) {
        // The tests assume that each trip runs to its end.
        if (llvm::isa<llvm::InvokeInst, llvm::CallBrInst>(inst) ||
            (!llvm::isa<llvm::BranchInst, llvm::SwitchInst>(inst) &&
             !llvm::isGuaranteedToTransferExecutionToSuccessor(&inst)))
          return "a call in the loop may not return";
        if (inst.mayWriteToMemory()) writers_.push_back(&inst);
      }
    }
    return writers_.size() > kMaxWriters ? "the loop has too many stores"
                                         : nullptr;
  }

  // Returns nulls for an address that doesn't move evenly.
  std::pair<const llvm::SCEV*, const llvm::SCEV*> FirstAndLast(
      llvm::Instruction& access) const {
    const llvm::SCEV* first = evolution_.getSCEV(PointerOf(access));
    const llvm::SCEV* last = first;
    const auto* counter = llvm::dyn_cast<llvm::SCEVAddRecExpr>(first);
    if (counter != nullptr && counter->getLoop() == &loop_ &&
        counter->isAffine()) {
      first = counter->getStart();
      last = counter->evaluateAtIteration(found_.repeats, evolution_);
    }
    if (!IsKnownAhead(first, loop_, evolution_) ||
        !IsKnownAhead(last, loop_, evolution_))
      return {};
    return {first, last};
  }

  // Whether the bytes that `access` touches in all trips are known ahead.
  bool HasKnownExtent(llvm::Instruction& access) const {
    const std::optional<MemoryOp> op = MemoryOp::Of(access);
    return op && op->IsSimple() && !op->type->isScalableTy() &&
           op->pointer->getType()->getPointerAddressSpace() == 0 &&
           (op->stride == nullptr || loop_.isLoopInvariant(op->stride)) &&
           dominators_.dominates(access.getParent(), loop_.getLoopLatch()) &&
           FirstAndLast(access).first != nullptr;
  }

  // Returns what keeps `load` in the loop, or null.
  const char* FindWritersOf(llvm::Instruction& load) {
    if (!HasKnownExtent(load))
      return "its load is volatile, or the bytes are not known ahead";
    const auto* plain = llvm::dyn_cast<llvm::LoadInst>(&load);
    const llvm::MemoryLocation place =
        plain != nullptr
            ? llvm::MemoryLocation::get(plain)
            : llvm::MemoryLocation::getBeforeOrAfter(PointerOf(load));
    for (llvm::Instruction* writer : writers_) {
      if (!MayClobber(*writer, place, &aliases_)) continue;
      if (!dominators_.dominates(&load, writer))
        return "a store ahead of its load may overlap it; try restrict";
      if (!HasKnownExtent(*writer))
        return "a write whose bytes are not known ahead may overlap it; try "
               "restrict";
      if (FirstAndLast(*writer).first == FirstAndLast(load).first)
        return "the first trip overwrites it";
      writers_of_[&load].push_back(writer);
    }
    return nullptr;
  }

  // The straight code that each trip starts with.
  void ListOpening() {
    llvm::BasicBlock* block = loop_.getHeader();
    do {
      llvm::append_range(opening_, llvm::make_pointer_range(*block));
      block = block->getSingleSuccessor();
    } while (block != nullptr && block->getSinglePredecessor() != nullptr);
  }

  void ListCandidates() {
    for (llvm::Instruction& inst : llvm::make_pointee_range(opening_)) {
      if (llvm::isa<llvm::PHINode, llvm::AllocaInst>(inst) ||
          inst.isTerminator() || inst.isEHPad() || inst.mayHaveSideEffects() ||
          (llvm::isa<llvm::CallInst>(inst) &&
           !llvm::isa<llvm::IntrinsicInst, MathCall>(inst) && !IsMove(inst)) ||
          !llvm::all_of(inst.operand_values(), [&](const llvm::Value* operand) {
            return loop_.isLoopInvariant(operand) ||
                   candidates_.contains(operand);
          }))
        continue;
      if (const char* obstacle =
              inst.mayReadFromMemory() ? FindWritersOf(inst) : nullptr) {
        obstacles_[&inst] = obstacle;
      } else {
        candidates_.insert(&inst);
      }
    }
  }

  // The matrices that gain, and what they need.
  void KeepWorthwhile(const ShapeMap& shapes, const Target& target) {
    llvm::SmallPtrSet<const llvm::Value*, 16> needed;
    for (llvm::Instruction& inst :
         llvm::make_pointee_range(llvm::reverse(opening_))) {
      if (!candidates_.contains(&inst)) continue;
      const bool gains =
          inst.getType()->isVectorTy() &&
          (llvm::isa<MatrixMultiply, MatrixTranspose>(inst) ||
           IsLaneWise(inst) || StaysInRegisters(inst, shapes, target) ||
           llvm::any_of(inst.uses(), IsReadTransposed));
      if (!gains && !needed.contains(&inst)) continue;
      needed.insert_range(inst.operand_values());
      found_.instructions.push_back(&inst);
    }
    std::ranges::reverse(found_.instructions);
  }

  llvm::Loop& loop_;
  const llvm::DominatorTree& dominators_;
  llvm::ScalarEvolution& evolution_;
  llvm::AAResults& aliases_;
  std::vector<llvm::Instruction*> opening_;
  std::vector<llvm::Instruction*> writers_;
  llvm::SmallPtrSet<const llvm::Value*, 16> candidates_;
  llvm::DenseMap<const llvm::Instruction*,
                 llvm::SmallVector<llvm::Instruction*, 2>>
      writers_of_;
  llvm::DenseMap<const llvm::Instruction*, const char*> obstacles_;
  SharedWork found_;
};

}  // namespace

bool StaysInRegisters(const llvm::Value& matrix, const ShapeMap& shapes,
                      const Target& target) {
  const Shape column{LaneCount(matrix.getType()), 1};
  return FitsRegisters(RowAsColumn(shapes.Of(&matrix).value_or(column)),
                       target.Lanes(matrix.getType()->getScalarType()), target);
}

absl::StatusOr<SharedWork> FindSharedWork(llvm::Loop& loop,
                                          const llvm::DominatorTree& dominators,
                                          llvm::ScalarEvolution& evolution,
                                          llvm::AAResults& aliases,
                                          const ShapeMap& shapes,
                                          const Target& target) {
  return Finder(loop, dominators, evolution, aliases).Find(shapes, target);
}

}  // namespace matlower
