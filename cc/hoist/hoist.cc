#include "cc/hoist/hoist.h"

#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cc/hoist/carried_copies.h"
#include "cc/hoist/shared_work.h"
#include "cc/ir/alias_analysis.h"
#include "cc/ir/attributes.h"
#include "cc/ir/lane_index.h"
#include "cc/ir/matrix_loops.h"
#include "cc/ir/remarks.h"
#include "cc/memory/memory_op.h"
#include "cc/memory/overlap_check.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

namespace matlower {
namespace {

constexpr Remarks kRemarks("matlower-hoist");

struct Rewrite {
  SharedWork work;
  // How often the inner loop repeats. Null if the work needs no test.
  llvm::Value* repeats = nullptr;
};

bool CanComputeAhead(const SharedWork& work, llvm::SCEVExpander& expander) {
  const llvm::Instruction* entry =
      work.loop->getLoopPredecessor()->getTerminator();
  return expander.isSafeToExpandAt(work.repeats, entry) &&
         llvm::all_of(work.addresses.values(), [&](const auto& ends) {
           return expander.isSafeToExpandAt(ends.first, entry) &&
                  expander.isSafeToExpandAt(ends.second, entry);
         });
}

// All repeats if no store overlaps a shared load, and otherwise none.
llvm::Value* EmitRepeats(const SharedWork& work, llvm::SCEVExpander& expander,
                         llvm::Instruction* entry) {
  llvm::IRBuilder<> builder(entry);
  OverlapCheck check(builder);
  llvm::DenseMap<const llvm::Value*, AddressRange> ranges;
  for (const auto& [access, ends] : work.addresses) {
    llvm::Value* first = expander.expandCodeFor(ends.first, nullptr, entry);
    llvm::Value* last = expander.expandCodeFor(ends.second, nullptr, entry);
    ranges[access] = check.SweptTo(
        check.RangeOf(first, MemoryOp::Of(*access).value_or(MemoryOp())), last);
  }
  for (const auto& [load, store] : work.may_overlap)
    check.Compare(ranges.at(load), ranges.at(store));
  llvm::Value* repeats = expander.expandCodeFor(work.repeats, nullptr, entry);
  return builder.CreateSelect(builder.CreateFreeze(check.any()),
                              llvm::Constant::getNullValue(repeats->getType()),
                              repeats);
}

//   preheader -> shared -> header ... latch -> again -> exit
//                   ^         ^---------'        |
//                   '----------------------------'
//
// `again` has the loop's own test. Returns the branch that ends `shared`.
llvm::Instruction* AddOuterLoop(const llvm::Loop& loop, llvm::Value* repeats) {
  llvm::BasicBlock* preheader = loop.getLoopPreheader();
  llvm::BasicBlock* header = loop.getHeader();
  llvm::BasicBlock* latch = loop.getLoopLatch();
  llvm::BasicBlock* shared =
      preheader->splitBasicBlock(preheader->getTerminator(), "hoist.shared");
  llvm::Instruction* test = latch->getTerminator();
  llvm::BasicBlock* again = latch->splitBasicBlock(test, "hoist.again");
  test->replaceSuccessorWith(header, shared);
  header->replacePhiUsesWith(again, latch);

  llvm::IRBuilder<> builder(shared->getTerminator());
  for (llvm::PHINode& phi : header->phis()) {
    llvm::PHINode* outer = builder.CreatePHI(phi.getType(), 2, phi.getName());
    outer->addIncoming(phi.getIncomingValueForBlock(shared), preheader);
    outer->addIncoming(phi.getIncomingValueForBlock(latch), again);
    phi.setIncomingValueForBlock(shared, outer);
  }
  builder.SetInsertPoint(header->begin());
  llvm::PHINode* left = builder.CreatePHI(repeats->getType(), 2);
  latch->getTerminator()->eraseFromParent();
  builder.SetInsertPoint(latch);
  builder.SetCurrentDebugLocation(test->getDebugLoc());
  left->addIncoming(repeats, shared);
  left->addIncoming(
      builder.CreateSub(left, llvm::ConstantInt::get(left->getType(), 1)),
      latch);
  builder.CreateCondBr(builder.CreateIsNotNull(left), header, again)
      ->copyMetadata(*test, {llvm::LLVMContext::MD_loop});
  test->setMetadata(llvm::LLVMContext::MD_loop, nullptr);
  llvm::MDBuilder weights(builder.getContext());
  test->setMetadata(llvm::LLVMContext::MD_prof,
                    test->getSuccessor(0) == shared
                        ? weights.createUnlikelyBranchWeights()
                        : weights.createLikelyBranchWeights());
  return shared->getTerminator();
}

void Apply(const Rewrite& rewrite) {
  const llvm::Loop& loop = *rewrite.work.loop;
  llvm::Instruction* position = rewrite.repeats != nullptr
                                    ? AddOuterLoop(loop, rewrite.repeats)
                                    : loop.getLoopPreheader()->getTerminator();
  for (llvm::Instruction* inst : rewrite.work.instructions) {
    inst->moveBefore(position->getIterator());
    // These may speak of one trip.
    for (const unsigned kind :
         {llvm::LLVMContext::MD_alias_scope, llvm::LLVMContext::MD_noalias,
          llvm::LLVMContext::MD_access_group})
      inst->setMetadata(kind, nullptr);
  }
}

bool DropCarriedCopies(const MatrixLoop& loop, llvm::AAResults& aliases,
                       const ShapeMap& shapes, const Target& target) {
  bool changed = false;
  llvm::BasicBlock& header = *loop.loop->getHeader();
  for (llvm::PHINode& phi : llvm::make_early_inc_range(header.phis())) {
    if (!HasByteLanes(phi.getType()) || StaysInRegisters(phi, shapes, target))
      continue;
    llvm::LoadInst* load = ReloadCarried(phi, aliases);
    if (load == nullptr) continue;
    kRemarks.Applied(*loop.first, "UpdatedInPlace",
                     "a matrix is updated where it lies, with no second copy");
    AllowReadingBack(*header.getParent());
    load->takeName(&phi);
    phi.replaceAllUsesWith(load);
    phi.eraseFromParent();
    changed = true;
  }
  return changed;
}

}  // namespace

bool HoistSharedWork(llvm::Function& function, const Target& target) {
  if (function.hasOptSize() || function.hasOptNone() ||
      function.hasFnAttribute(llvm::Attribute::StrictFP) ||
      function.isConvergent() || function.callsFunctionThatReturnsTwice()) {
    return false;
  }
  LocalAliasAnalysis analysis(function);
  llvm::LoopInfo loops(analysis.dominators());
  const std::vector<MatrixLoop> found =
      FindMatrixLoops(loops, analysis.dominators());
  if (found.empty()) return false;
  bool changed = false;
  ShapeMap shapes = InferShapes(function);
  for (const MatrixLoop& loop : found)
    changed |= DropCarriedCopies(loop, analysis.results(), shapes, target);
  if (changed) shapes = InferShapes(function);

  // All analysis comes first, as the rewrites leave it out of date.
  std::vector<Rewrite> rewrites;
  {
    llvm::ScalarEvolution evolution =
        analysis.MakeScalarEvolution(function, loops);
    llvm::SCEVExpander expander(evolution, "hoist", /*PreserveLCSSA=*/false);
    for (const auto [loop, first] : found) {
      absl::StatusOr<SharedWork> work =
          FindSharedWork(*loop, analysis.dominators(), evolution,
                         analysis.results(), shapes, target);
      if (work.ok() && work->instructions.empty()) continue;
      if (work.ok() && !CanComputeAhead(*work, expander))
        work = absl::FailedPreconditionError(
            "the loop's bounds can't be computed ahead");
      if (!work.ok()) {
        kRemarks.Missed(*first, "NotHoisted",
                        "what all trips share is done in each, since " +
                            llvm::Twine(work.status().message()));
        continue;
      }
      kRemarks.Applied(
          *first, "Hoisted",
          llvm::Twine("what all trips share is done ahead of the loop") +
              (work->may_overlap.empty() ? ""
                                         : ", unless a store overlaps it"));
      rewrites.push_back({*std::move(work)});
    }
    for (auto& [work, repeats] : rewrites) {
      llvm::Instruction* entry =
          EntryOf(*work.loop, loops, analysis.dominators());
      if (work.may_overlap.empty()) continue;
      repeats = EmitRepeats(work, expander, entry);
      AllowAddressTests(function);
    }
  }
  for (const Rewrite& rewrite : rewrites) Apply(rewrite);
  return changed || !rewrites.empty();
}

}  // namespace matlower
