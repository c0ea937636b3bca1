#include "cc/raise/rewrite.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "cc/emit/vector/loops.h"
#include "cc/raise/overlap_tests.h"
#include "cc/raise/statements.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

namespace matlower::raising {
namespace {

class Rewriter {
 public:
  Rewriter(const Nest& nest, const Dependences& dependences,
           const NestAnalyses& analyses, llvm::DominatorTree& dominators)
      : nest_(nest),
        dependences_(dependences),
        analyses_(analyses),
        dominators_(dominators),
        root_(Mutable(nest.space.root)),
        function_(*root_.getHeader()->getParent()),
        builder_(function_.getContext()) {}

  void Run(int64_t band) {
    ahead_ = AddPreheader(root_);
    // The nest may end an outer loop's trip, where a new counter is stepped.
    after_ = llvm::SplitBlockPredecessors(root_.getExitBlock(),
                                          {root_.getExitingBlock()}, ".raised",
                                          &dominators_, &analyses_.loops);
    for (const llvm::Loop* loop : nest_.raised_loops)
      AddPreheader(Mutable(loop));
    builder_.SetInsertPoint(ahead_->getTerminator());
    builder_.SetCurrentDebugLocation(root_.getStartLoc());
    HoistInvariants();
    llvm::Value* keeps_loops = ComputeInputs();
    AddExitValues();

    auto* raised = llvm::BasicBlock::Create(function_.getContext(), "raised",
                                            &function_, root_.getHeader());
    Enter(raised, keeps_loops);
    builder_.SetInsertPoint(llvm::BranchInst::Create(after_, raised));
    builder_.SetCurrentDebugLocation(root_.getStartLoc());
    if (!dependences_.tests.empty()) TellArraysApart();
    std::vector<llvm::Value*> values;
    ForEachSpan(builder_, nest_.space.trips[0], band,
                [&](llvm::Value* first, int64_t trips) {
                  values =
                      *EmitStatements(builder_, nest_, inputs_, {first, trips});
                });
    if (nest_.cut != nullptr) AddRest(*raised, values);
    for (const auto [result, value] : llvm::zip_first(nest_.results, values))
      exit_values_[result.inst]->addIncoming(value, raised);
    for (llvm::Loop* loop : root_.getLoopsInPreorder())
      llvm::addStringMetadataToLoop(loop, kKeptLoop, 1);
  }

 private:
  static llvm::Loop& Mutable(const llvm::Loop* loop) {
    return *const_cast<llvm::Loop*>(loop);
  }

  llvm::BasicBlock* AddPreheader(llvm::Loop& loop) {
    return llvm::InsertPreheaderForLoop(&loop, &dominators_, &analyses_.loops,
                                        nullptr, /*PreserveLCSSA=*/false);
  }

  void HoistInvariants() {
    for (llvm::Instruction* inst : nest_.space.invariants) {
      inst->moveBefore(ahead_->getTerminator()->getIterator());
      inst->setMetadata(llvm::LLVMContext::MD_alias_scope, nullptr);
      inst->setMetadata(llvm::LLVMContext::MD_noalias, nullptr);
    }
    analyses_.evolution.forgetBlockAndLoopDispositions();
  }

  // Returns whether the loops have to run after all, or null if they never do.
  llvm::Value* ComputeInputs() {
    llvm::SCEVExpander expander(analyses_.evolution, "raised",
                                /*PreserveLCSSA=*/false);
    const auto expand = [&](const llvm::SCEV* value) {
      return expander.expandCodeFor(value, value->getType(),
                                    ahead_->getTerminator());
    };
    const auto offset = [&](llvm::Value* pointer, int64_t bytes) {
      return bytes == 0
                 ? pointer
                 : builder_.CreatePtrAdd(pointer, builder_.getInt64(bytes));
    };
    std::vector<llvm::Value*> bases;
    bases.reserve(dependences_.arrays.size());
    for (const Array& array : dependences_.arrays)
      bases.push_back(expand(array.base));
    for (const auto [access, place] :
         llvm::zip_equal(nest_.accesses, dependences_.places)) {
      inputs_.pointers.push_back(offset(bases[place.array], place.offset));
      inputs_.tags.push_back(access.tags);
    }
    for (const Term& term : nest_.terms) {
      inputs_.scalars.push_back(term.kind == Term::Kind::kIndex
                                    ? expand(term.index.base)
                                    : term.value);
    }

    llvm::Value* any = nullptr;
    const auto add = [&](llvm::Value* reason) {
      any = any == nullptr ? reason : builder_.CreateOr(any, reason);
    };
    for (const auto [first, second] : dependences_.tests) {
      const Array& a = dependences_.arrays[first];
      const Array& b = dependences_.arrays[second];
      llvm::Value* begin = offset(bases[first], a.begin);
      add(CreateOverlapTest(builder_, begin, a.end - a.begin,
                            offset(bases[second], b.begin), b.end - b.begin));
    }
    for (const WrapGuard& guard : nest_.space.guards) {
      llvm::Value* above_lowest = builder_.CreateSub(
          expand(guard.start), builder_.getInt(guard.range.getLower()));
      add(builder_.CreateICmpUGE(
          above_lowest,
          builder_.getInt(guard.range.getUpper() - guard.range.getLower())));
    }
    // Where a start is poison, the loops could only have stored poison.
    return any == nullptr || nest_.space.guards.empty()
               ? any
               : builder_.CreateFreeze(any);
  }

  // Gives the exit a phi for each value that leaves the nest.
  void AddExitValues() {
    llvm::BasicBlock* exiting = root_.getExitingBlock();
    for (llvm::BasicBlock* block : root_.blocks()) {
      for (llvm::Instruction& inst : *block) {
        const auto is_after = [&](const llvm::Use& use) {
          return !root_.contains(llvm::cast<llvm::Instruction>(use.getUser()));
        };
        if (llvm::none_of(inst.uses(), is_after)) continue;
        auto* phi =
            llvm::PHINode::Create(inst.getType(), 2, "", after_->begin());
        inst.replaceUsesWithIf(phi, is_after);
        phi->addIncoming(&inst, exiting);
        exit_values_[&inst] = phi;
      }
    }
  }

  void Enter(llvm::BasicBlock* raised, llvm::Value* keeps_loops) {
    llvm::Instruction* old = ahead_->getTerminator();
    builder_.CreateCondBr(
        keeps_loops != nullptr ? keeps_loops : builder_.getFalse(),
        root_.getHeader(), raised);
    old->eraseFromParent();
  }

  void TellArraysApart() {
    const std::vector<llvm::AAMDNodes> apart = DeclareApart(
        builder_,
        llvm::map_to_vector(dependences_.arrays, [](const Array& array) {
          return array.is_written;
        }));
    for (auto [tags, place] :
         llvm::zip_equal(inputs_.tags, dependences_.places)) {
      tags.Scope =
          llvm::MDNode::concatenate(tags.Scope, apart[place.array].Scope);
      tags.NoAlias =
          llvm::MDNode::concatenate(tags.NoAlias, apart[place.array].NoAlias);
    }
  }

  // An i64 that counts the trips of `loop`.
  llvm::Value* AddCounter(const llvm::Loop& loop) {
    llvm::BasicBlock* header = loop.getHeader();
    llvm::IRBuilder<> builder(header, header->getFirstNonPHIIt());
    llvm::PHINode* counter = builder.CreatePHI(builder.getInt64Ty(), 2);
    llvm::Value* next = builder.CreateNUWAdd(counter, builder.getInt64(1));
    for (llvm::BasicBlock* from : llvm::predecessors(header))
      counter->addIncoming(loop.contains(from) ? next : builder.getInt64(0),
                           from);
    return counter;
  }

  // A copy of the nest, in which each raised loop has become loads of its sums.
  void AddRest(llvm::BasicBlock& raised, llvm::ArrayRef<llvm::Value*> sums) {
    std::array<llvm::Value*, kMaxDims> counters{};
    for (const llvm::Loop* loop = nest_.cut; loop != &root_;) {
      loop = loop->getParentLoop();
      if (nest_.space.dims.contains(loop))
        counters[nest_.space.dims.lookup(loop)] = AddCounter(*loop);
    }
    llvm::ValueToValueMapTy copies;
    const auto copy_of = [&]<typename T>(T* original) {
      return llvm::cast<T>(copies[original]);
    };
    auto* done = llvm::BasicBlock::Create(function_.getContext(), "raised.done",
                                          &function_, after_);
    llvm::BranchInst::Create(after_, done);
    copies[ahead_] = &raised;
    copies[after_] = done;
    llvm::SmallVector<llvm::BasicBlock*> blocks;
    for (llvm::BasicBlock* block : root_.blocks()) {
      blocks.push_back(llvm::CloneBasicBlock(block, copies, ".rest"));
      blocks.back()->insertInto(&function_, done);
      copies[block] = blocks.back();
    }
    llvm::remapInstructionsInBlocks(blocks, copies);
    raised.getTerminator()->setSuccessor(0, copy_of(root_.getHeader()));
    for (const auto [inst, phi] : exit_values_)
      phi->addIncoming(copy_of(inst), done);

    for (const auto [result, sum] : llvm::zip_equal(nest_.handed_on, sums)) {
      const llvm::Loop* loop = *llvm::find_if(
          nest_.raised_loops,
          [&](const llvm::Loop* one) { return one->contains(result.inst); });
      llvm::IRBuilder<> builder(
          copy_of(loop->getLoopPreheader())->getTerminator());
      llvm::Value* lane = builder.getInt64(0);
      for (const int dim :
           llvm::reverse(OrderOf(nest_.terms[result.term].dims))) {
        lane = builder.CreateAdd(
            builder.CreateMul(lane, builder.getInt64(nest_.space.trips[dim])),
            copy_of(counters[dim]));
      }
      llvm::Type* type = result.inst->getType();
      copy_of(result.inst)
          ->replaceAllUsesWith(builder.CreateLoad(
              type, builder.CreateInBoundsGEP(type, Keep(sum, *done), lane)));
    }
    for (llvm::Instruction* store : nest_.raised_stores)
      copy_of(store)->eraseFromParent();
    for (const llvm::Loop* loop : nest_.raised_loops) {
      llvm::BasicBlock* before = copy_of(loop->getLoopPreheader());
      llvm::BasicBlock* exit = copy_of(loop->getExitBlock());
      copy_of(loop->getHeader())
          ->removePredecessor(before, /*KeepOneInputPHIs=*/true);
      before->getTerminator()->setSuccessor(0, exit);
      for (llvm::PHINode& phi : exit->phis()) {
        phi.addIncoming(
            phi.getIncomingValueForBlock(copy_of(loop->getExitingBlock())),
            before);
      }
    }
  }

  // Stores `vector` in a new array, which lasts until `done`.
  llvm::Value* Keep(llvm::Value* vector, llvm::BasicBlock& done) {
    llvm::Type* element = vector->getType()->getScalarType();
    const int64_t size = LaneCount(vector->getType());
    llvm::BasicBlock& entry = function_.getEntryBlock();
    llvm::AllocaInst* array =
        llvm::IRBuilder<>(&entry, entry.begin())
            .CreateAlloca(llvm::ArrayType::get(element, size), nullptr, "sums");
    builder_.CreateLifetimeStart(array);
    StoreMatrix(builder_, vector,
                {.pointer = array,
                 .align = array->getAlign(),
                 .shape = {size, 1},
                 .stride = builder_.getInt64(size),
                 .tags = llvm::AAMDNodes()});
    llvm::IRBuilder<>(done.getTerminator()).CreateLifetimeEnd(array);
    return array;
  }

  const Nest& nest_;
  const Dependences& dependences_;
  const NestAnalyses& analyses_;
  llvm::DominatorTree& dominators_;
  llvm::Loop& root_;
  llvm::Function& function_;
  llvm::IRBuilder<> builder_;
  llvm::BasicBlock* ahead_ = nullptr;
  llvm::BasicBlock* after_ = nullptr;
  Inputs inputs_;
  llvm::MapVector<llvm::Instruction*, llvm::PHINode*> exit_values_;
};

}  // namespace

bool CanRewrite(const Nest& nest, llvm::ScalarEvolution& evolution) {
  const llvm::SCEVExpander expander(evolution, "");
  const auto is_safe = [&](const llvm::SCEV* value) {
    return value == nullptr || expander.isSafeToExpand(value);
  };
  return llvm::all_of(nest.accesses,
                      [&](const ArrayAccess& access) {
                        return is_safe(access.address.base);
                      }) &&
         llvm::all_of(
             nest.terms,
             [&](const Term& term) { return is_safe(term.index.base); }) &&
         llvm::all_of(nest.space.guards, [&](const WrapGuard& guard) {
           return is_safe(guard.start);
         });
}

void Rewrite(const Nest& nest, const Dependences& dependences, int64_t band,
             const NestAnalyses& analyses, llvm::DominatorTree& dominators) {
  Rewriter(nest, dependences, analyses, dominators).Run(band);
}

std::vector<llvm::AAMDNodes> DeclareApart(llvm::IRBuilderBase& builder,
                                          llvm::ArrayRef<bool> is_written) {
  llvm::LLVMContext& context = builder.getContext();
  llvm::MDBuilder metadata(context);
  llvm::MDNode* domain = metadata.createAnonymousAliasScopeDomain("raised");
  std::vector<llvm::AAMDNodes> tags(is_written.size());
  for (const auto [array, written] : llvm::enumerate(is_written)) {
    if (!written) continue;
    llvm::MDNode* scope =
        llvm::MDNode::get(context, metadata.createAnonymousAliasScope(domain));
    builder.CreateNoAliasScopeDeclaration(scope);
    for (auto [other, tag] : llvm::enumerate(tags)) {
      llvm::MDNode*& list = other == array ? tag.Scope : tag.NoAlias;
      list = llvm::MDNode::concatenate(list, scope);
    }
  }
  return tags;
}

}  // namespace matlower::raising
