#include "cc/stack/group/group_loop.h"

#include <cstdint>

#include "cc/emit/vector/loops.h"
#include "cc/ir/matrix_loops.h"
#include "cc/linalg/group.h"
#include "cc/stack/group/group.h"
#include "cc/stack/group/handover.h"
#include "cc/stack/group/walk.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

namespace matlower::stack {
namespace {

// An item that the loop would never have reached may never end. So a group lets
// later items go round inner loops only this often without its first.
constexpr int64_t kMaxSpeculativeTrips = 1 << 16;

// `start` after `trips` steps, for an integer or a pointer, or a vector of
// them.
llvm::Value* Advance(llvm::IRBuilderBase& builder, llvm::Value* start,
                     llvm::Value* trips, llvm::Value* step) {
  llvm::Value* distance =
      builder.CreateMul(builder.CreateTrunc(trips, step->getType()), step);
  return start->getType()->isPtrOrPtrVectorTy()
             ? builder.CreatePtrAdd(start, distance)
             : builder.CreateAdd(start, distance);
}

class Emitter {
 public:
  Emitter(const StackLoop& loop, const Bounds& bounds, Frame& frame,
          GroupLinalg& linalg, bool allow_contract)
      : loop_(loop),
        source_(*loop.region.loop),
        bounds_(bounds),
        frame_(frame),
        builder_(frame.builder()),
        linalg_(linalg),
        preheader_(source_.getLoopPreheader()),
        group_(loop, frame, preheader_->getTerminator(), allow_contract),
        trip_(frame.NewVariable(builder_.getInt64Ty())) {
    builder_.SetInsertPoint(preheader_->getTerminator());
    builder_.CreateStore(builder_.getInt64(0), trip_);
    // The code is made on its own, since the source's blocks must stay whole.
    const auto add_block = [&](const char* name) {
      return llvm::BasicBlock::Create(builder_.getContext(), name,
                                      preheader_->getParent(),
                                      source_.getHeader());
    };
    entry_ = add_block("stack.group");
    end_ = add_block("stack.done");
    llvm::IRBuilder<>(entry_).CreateBr(end_);
    builder_.SetInsertPoint(llvm::IRBuilder<>(end_).CreateUnreachable());
  }

  // The groups take the loop's place. It stays only for arrays that overlap.
  void ReplaceLoop() {
    frame_.Repeat([&](llvm::BasicBlock*) {
      llvm::Value* trip = frame_.Get(trip_);
      llvm::Value* later = builder_.CreateSub(bounds_.repeats, trip);
      for (const auto [counter, step] :
           llvm::zip_equal(loop_.region.counters, bounds_.steps)) {
        llvm::Value* start =
            counter.first->getIncomingValueForBlock(preheader_);
        SetCounter(*counter.first, Advance(builder_, start, trip, step), step);
      }
      Walk(group_, linalg_, nullptr, FirstLanes(CountFor(later)),
           [](llvm::Value*) {});
      builder_.CreateStore(builder_.CreateAdd(trip, Width()), trip_);
      return builder_.CreateICmpUGE(later, Width());
    });

    for (const auto [value, last] :
         llvm::zip_equal(loop_.last_values, bounds_.last_values)) {
      value.first->replaceUsesWithIf(last, [&](const llvm::Use& use) {
        return !source_.contains(llvm::cast<llvm::Instruction>(use.getUser()));
      });
    }
    llvm::BasicBlock* exit = source_.getExitBlock();
    for (llvm::PHINode& phi : exit->phis())
      phi.addIncoming(phi.getIncomingValueForBlock(source_.getExitingBlock()),
                      end_);
    llvm::ReplaceInstWithInst(end_->getTerminator(),
                              llvm::BranchInst::Create(exit));
    llvm::ReplaceInstWithInst(
        preheader_->getTerminator(),
        llvm::BranchInst::Create(source_.getHeader(), entry_,
                                 bounds_.may_overlap != nullptr
                                     ? bounds_.may_overlap
                                     : builder_.getFalse()));
    llvm::ConstantFoldTerminator(preheader_);
  }

  // The loop stays, and a trip for which nothing is ready starts a group.
  void FeedLoop() {
    llvm::Instruction* in_group = &*builder_.GetInsertPoint();
    llvm::AllocaInst* lane = frame_.NewVariable(builder_.getInt64Ty());
    llvm::AllocaInst* count = frame_.NewVariable(builder_.getInt64Ty());
    builder_.SetInsertPoint(preheader_->getTerminator());
    builder_.CreateStore(builder_.getInt64(0), lane);
    builder_.CreateStore(builder_.getInt64(0), count);

    builder_.SetInsertPoint(in_group);
    llvm::Value* items =
        CountFor(builder_.CreateSub(bounds_.repeats, frame_.Get(trip_)));
    if (bounds_.may_overlap != nullptr) {
      items = builder_.CreateSelect(bounds_.may_overlap, builder_.getInt64(1),
                                    items);
    }
    builder_.CreateStore(items, count);
    builder_.CreateStore(builder_.getInt64(0), lane);
    Handover handover(group_);
    RunAhead(handover, count);

    llvm::BasicBlock* header = source_.getHeader();
    llvm::BasicBlock* rest =
        header->splitBasicBlock(header->getFirstNonPHIIt(), "stack.trip");
    llvm::ReplaceInstWithInst(end_->getTerminator(),
                              llvm::BranchInst::Create(rest));
    header->getTerminator()->eraseFromParent();
    builder_.SetInsertPoint(header);
    llvm::Value* used = frame_.Get(lane);
    builder_.CreateCondBr(builder_.CreateICmpEQ(used, frame_.Get(count)),
                          entry_, rest);
    builder_.SetInsertPoint(rest, rest->begin());
    llvm::Value* own = frame_.Get(lane);
    builder_.CreateStore(builder_.CreateAdd(own, builder_.getInt64(1)), lane);
    builder_.CreateStore(
        builder_.CreateAdd(frame_.Get(trip_), builder_.getInt64(1)), trip_);
    handover.Rewrite(own);
  }

 private:
  llvm::Value* Width() { return builder_.getInt64(frame_.width()); }

  // The items of a group whose first has `later` trips after it.
  llvm::Value* CountFor(llvm::Value* later) {
    return builder_.CreateAdd(
        builder_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, later,
                                       builder_.getInt64(frame_.width() - 1)),
        builder_.getInt64(1));
  }

  Active FirstLanes(llvm::Value* count) {
    llvm::Type* number = builder_.getInt32Ty();
    llvm::Value* mask = builder_.CreateICmpSLT(
        frame_.Steps(number),
        frame_.Splat(builder_.CreateTrunc(count, number)));
    return {.mask = mask, .is_full = builder_.CreateICmpEQ(count, Width())};
  }

  void SetCounter(const llvm::PHINode& counter, llvm::Value* first,
                  llvm::Value* step) {
    if (!loop_.variation.IsVarying(&counter))
      return group_.SetFirst(counter, first);
    llvm::Value* firsts = frame_.Splat(first);
    group_.Set(counter,
               GroupValue::Of(Advance(builder_, firsts,
                                      frame_.Steps(builder_.getInt64Ty()),
                                      frame_.Splat(step))));
  }

  // If the loop may leave early, its group stores nothing, and so can start
  // again with fewer items.
  void RunAhead(Handover& handover, llvm::AllocaInst* count) {
    llvm::AllocaInst* speculated = frame_.NewVariable(builder_.getInt64Ty());
    frame_.Repeat([&](llvm::BasicBlock* start) {
      builder_.CreateStore(builder_.getInt64(0), speculated);
      for (const auto [counter, step] :
           llvm::zip_equal(loop_.region.counters, bounds_.steps))
        SetCounter(*counter.first, counter.first, step);
      const auto limit_speculation = [&](llvm::Value* mask) {
        if (!loop_.region.may_leave_early) return;
        llvm::Value* bits = BitsOf(frame_, mask);
        llvm::Value* lacks_first =
            builder_.CreateAnd(builder_.CreateNot(bits), 1);
        llvm::Value* trips =
            builder_.CreateAdd(frame_.Get(speculated), lacks_first);
        builder_.CreateStore(trips, speculated);
        llvm::Instruction* way_on = nullptr;
        EmitIf(builder_,
               builder_.CreateICmpEQ(trips,
                                     builder_.getInt64(kMaxSpeculativeTrips)),
               [&] {
                 builder_.CreateStore(
                     builder_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits,
                                                    builder_.getFalse()),
                     count);
                 way_on = &*builder_.GetInsertPoint();
               });
        way_on->setSuccessor(0, start);
      };
      Walk(group_, linalg_, &handover, FirstLanes(frame_.Get(count)),
           limit_speculation);
      return builder_.getFalse();
    });
  }

  const StackLoop& loop_;
  const llvm::Loop& source_;
  const Bounds& bounds_;
  Frame& frame_;
  llvm::IRBuilderBase& builder_;
  GroupLinalg& linalg_;
  llvm::BasicBlock* preheader_;
  Group group_;
  // The number of trips that have been started.
  llvm::AllocaInst* trip_;
  // The first and the last block of the new code.
  llvm::BasicBlock* entry_ = nullptr;
  llvm::BasicBlock* end_ = nullptr;
};

}  // namespace

Bounds Bounds::Compute(const StackLoop& loop, llvm::LoopInfo& loops,
                       llvm::DominatorTree& dominators,
                       llvm::ScalarEvolution& evolution) {
  llvm::Instruction* entry = EntryOf(*loop.region.loop, loops, dominators);
  llvm::IRBuilder<> builder(entry);
  llvm::SCEVExpander expander(evolution, "stack", /*PreserveLCSSA=*/false);
  const auto expand = [&](const llvm::SCEV* value) {
    return expander.expandCodeFor(value, nullptr, entry);
  };
  Bounds bounds{.repeats = builder.CreateZExt(expand(loop.region.repeats),
                                              builder.getInt64Ty())};
  if (!loop.tests.empty()) {
    bounds.may_overlap =
        EmitOverlapTest(loop.tests, bounds.repeats, expander, builder);
  }
  for (const auto& counter : loop.region.counters)
    bounds.steps.push_back(expand(counter.second));
  for (const auto& value : loop.last_values)
    bounds.last_values.push_back(expand(value.second));
  return bounds;
}

void EmitGroupLoop(const StackLoop& loop, const Bounds& bounds, int width,
                   const llvm::LoopInfo& loops,
                   const llvm::DominatorTree& dominators, const Target& target,
                   bool allow_contract) {
  llvm::Function& function = *loop.region.loop->getHeader()->getParent();
  // No loop is taken twice, and LLVM leaves what remains of this one alone.
  llvm::addStringMetadataToLoop(loop.region.loop, "llvm.loop.isvectorized", 1);
  llvm::addStringMetadataToLoop(loop.region.loop, "llvm.loop.unroll.count", 1);
  GroupLinalg linalg(function, target, dominators, loops,
                     [&](const LinalgCall& call) {
                       return loop.needs.live.contains(&call) &&
                              loop.variation.IsVarying(&call);
                     });
  Frame frame(function, target, width);
  Emitter emitter(loop, bounds, frame, linalg, allow_contract);
  loop.order.is_split ? emitter.FeedLoop() : emitter.ReplaceLoop();
  llvm::EliminateUnreachableBlocks(function);
  frame.Finish();
}

}  // namespace matlower::stack
