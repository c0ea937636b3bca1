#include "cc/stack/group/walk.h"

#include <optional>
#include <utility>
#include <vector>

#include "cc/emit/vector/loops.h"
#include "cc/stack/analysis/kind.h"
#include "cc/stack/group/operations.h"
#include "cc/stack/group/variable.h"
#include "llvm/ADT/STLExtras.h"

namespace matlower::stack {
namespace {

struct Phi {
  llvm::PHINode* source;
  // The first is for one that is not varying.
  llvm::AllocaInst* first = nullptr;
  std::optional<Variable> lanes;
};

// What the edges into a node have brought so far.
struct Arrival {
  // Whether any item has come, and which. Each is null where that is known.
  llvm::AllocaInst* any = nullptr;
  llvm::AllocaInst* mask = nullptr;
  std::vector<Phi> phis;
  // Whether no edge has been emitted yet.
  bool is_empty = true;
};

class Walker {
 public:
  Walker(Group& group, GroupLinalg& linalg, Handover* handover,
         llvm::function_ref<void(llvm::Value*)> before_repeating)
      : group_(group),
        frame_(group.frame()),
        builder_(group.builder()),
        loop_(group.loop()),
        region_(loop_.region),
        operations_(group, linalg),
        handover_(handover),
        before_repeating_(before_repeating),
        arrivals_(region_.nodes.size()) {}

  void RunBlock(int at, Active active) {
    const Node& node = region_.nodes[at];
    active.is_mostly_full = loop_.odds[at].is_mostly_full;
    for (llvm::Instruction& inst : *node.block) {
      if (!group_.IsNeeded(inst) || inst.isTerminator()) continue;
      frame_.Tick();
      builder_.SetCurrentDebugLocation(inst.getDebugLoc());
      if (!llvm::isa<llvm::PHINode>(inst)) operations_.Emit(inst, active);
      if (handover_ != nullptr) handover_->Offer(inst);
    }
    for (const int child : node.inside) Expect(child);
    if (!loop_.order.IsOrdered(node.block->getTerminator()))
      Branch(at, active.mask);
    for (const int child : node.inside) Visit(child, active);
  }

 private:
  // Whether the node gets all the items of its parent, if it gets any.
  bool KeepsItems(int at) const {
    const Node& node = region_.nodes[at];
    return node.always_follows ||
           llvm::none_of(llvm::seq(node.parent, at), [&](int between) {
             return loop_.variation.flow[between].diverges;
           });
  }

  void Clear(Arrival& arrival) {
    for (llvm::AllocaInst* variable : {arrival.any, arrival.mask}) {
      if (variable == nullptr) continue;
      builder_.CreateStore(
          llvm::Constant::getNullValue(variable->getAllocatedType()), variable);
    }
    for (const Phi& phi : arrival.phis) {
      if (phi.first == nullptr) continue;
      builder_.CreateStore(llvm::PoisonValue::get(phi.source->getType()),
                           phi.first);
    }
    arrival.is_empty = true;
  }

  llvm::AllocaInst* NewMask() {
    return frame_.NewVariable(frame_.VectorOf(builder_.getInt1Ty()));
  }

  // Gets ready for the edges into a node.
  void Expect(int at) {
    if (loop_.order.reach[at] == Reach::kUnknown) return;
    const Node& node = region_.nodes[at];
    Arrival& arrival = arrivals_[at];
    if (!node.always_follows)
      arrival.any = frame_.NewVariable(builder_.getInt1Ty());
    if (!KeepsItems(at)) arrival.mask = NewMask();
    for (llvm::PHINode& source : node.block->phis()) {
      if (!group_.IsNeeded(source)) continue;
      Phi& phi = arrival.phis.emplace_back(Phi{.source = &source});
      if (loop_.variation.IsVarying(&source)) {
        phi.lanes.emplace(frame_, source.getType()->getScalarType(),
                          group_.LiveOf(source));
      } else {
        phi.first = frame_.NewVariable(source.getType());
      }
    }
    Clear(arrival);
  }

  void ReadPhis(int at) {
    frame_.Tick();
    for (const Phi& phi : arrivals_[at].phis) {
      if (!phi.lanes) {
        group_.SetFirst(*phi.source, frame_.Get(phi.first));
      } else {
        group_.Set(*phi.source, region_.nodes[at].HeadsInnerLoop()
                                    ? phi.lanes->Take()
                                    : phi.lanes->Read());
      }
    }
  }

  void Visit(int at, const Active& parent) {
    if (loop_.order.reach[at] == Reach::kUnknown) return;
    const Node& node = region_.nodes[at];
    const Arrival& arrival = arrivals_[at];
    const auto run = [&] {
      const Active active = arrival.mask != nullptr
                                ? Active{.mask = frame_.Get(arrival.mask)}
                                : parent;
      if (!node.HeadsInnerLoop()) {
        ReadPhis(at);
        return RunBlock(at, active);
      }
      for (const int child : node.after) Expect(child);
      if (loop_.order.reach[at] == Reach::kRuns) RunLoop(at, active);
      for (const int child : node.after) Visit(child, active);
    };
    if (node.always_follows) return run();
    EmitIf(builder_, frame_.Get(arrival.any), run,
           loop_.odds[at].is_rare && !loop_.odds[node.parent].is_rare);
  }

  void RunLoop(int at, const Active& entering) {
    const bool is_handed_over =
        handover_ != nullptr && region_.InnerLoopAround(at) == at;
    if (is_handed_over) handover_->OpenLoop(*region_.nodes[at].loop);
    // From here on, the header's edges are its back edges.
    Arrival& arrival = arrivals_[at];
    arrival.any = frame_.NewVariable(builder_.getInt1Ty());
    arrival.mask = loop_.variation.flow[at].thins_out ? NewMask() : nullptr;
    if (arrival.mask != nullptr)
      builder_.CreateStore(entering.mask, arrival.mask);
    frame_.Repeat([&](llvm::BasicBlock*) {
      const Active active = arrival.mask != nullptr
                                ? Active{.mask = frame_.Get(arrival.mask)}
                                : entering;
      ReadPhis(at);
      Clear(arrival);
      RunBlock(at, active);
      return frame_.Get(arrival.any);
    });
    if (is_handed_over) handover_->CloseLoop();
  }

  // Whether the branch goes to `to`, for a scalar or a vector `condition`.
  llvm::Value* Goes(const llvm::Instruction& branch, llvm::Value* condition,
                    const llvm::BasicBlock* to) {
    const auto* choice = llvm::dyn_cast<llvm::SwitchInst>(&branch);
    if (choice == nullptr)
      return branch.getSuccessor(0) == to ? condition
                                          : builder_.CreateNot(condition);
    const bool is_default = choice->getDefaultDest() == to;
    llvm::Value* matches = llvm::ConstantInt::getFalse(
        llvm::CmpInst::makeCmpResultType(condition->getType()));
    for (const auto& entry : choice->cases()) {
      if ((entry.getCaseSuccessor() == to) == is_default) continue;
      matches = builder_.CreateOr(
          builder_.CreateICmpEQ(
              condition,
              llvm::ConstantInt::get(condition->getType(),
                                     entry.getCaseValue()->getValue())),
          matches);
    }
    return is_default ? builder_.CreateNot(matches) : matches;
  }

  void Branch(int at, llvm::Value* mask) {
    llvm::BasicBlock* block = region_.nodes[at].block;
    const llvm::Instruction& branch = *block->getTerminator();
    builder_.SetCurrentDebugLocation(branch.getDebugLoc());
    frame_.Tick();
    llvm::Value* condition = region_.ConditionOf(at);
    const bool diverges = loop_.variation.flow[at].diverges;
    if (condition != nullptr) {
      condition = diverges ? builder_.CreateFreeze(group_.VectorOf(condition))
                           : group_.FirstOf(condition);
    }
    for (llvm::BasicBlock* to : DistinctSuccessors(block)) {
      if (region_.TargetOf(to) < 0 && region_.InnerLoopAround(at) < 0) continue;
      if (condition == nullptr) {
        Cross(at, to, mask);
        continue;
      }
      llvm::Value* goes = Goes(branch, condition, to);
      llvm::Value* items = diverges ? builder_.CreateAnd(mask, goes) : mask;
      EmitIf(
          builder_, diverges ? builder_.CreateOrReduce(items) : goes,
          [&] { Cross(at, to, items); }, /*is_rare=*/false);
    }
  }

  // Sends the items of `mask`, of which there is at least one, along an edge.
  void Cross(int from, llvm::BasicBlock* to, llvm::Value* mask) {
    const Node& node = region_.nodes[from];
    const int inner = region_.InnerLoopAround(from);
    if (handover_ != nullptr && inner >= 0 &&
        !region_.nodes[inner].loop->contains(to))
      handover_->LeaveLoop(node.block, to, mask);
    const int target = region_.TargetOf(to);
    if (target < 0) return;
    if (target <= from) before_repeating_(mask);
    Arrival& arrival = arrivals_[target];
    // An edge out of a loop may be taken again, by other items.
    const bool may_have_items =
        !std::exchange(arrival.is_empty, false) || !node.loop->contains(to);
    const bool blends = may_have_items && loop_.variation.flow[target].is_join;
    if (arrival.any != nullptr)
      builder_.CreateStore(builder_.getTrue(), arrival.any);
    if (arrival.mask != nullptr) {
      builder_.CreateStore(
          blends ? builder_.CreateOr(frame_.Get(arrival.mask), mask) : mask,
          arrival.mask);
    }
    for (const Phi& phi : arrival.phis) {
      llvm::Value* value = phi.source->getIncomingValueForBlock(node.block);
      if (phi.lanes) {
        phi.lanes->Assign(group_.ValueOf(value), blends ? mask : nullptr);
      } else {
        builder_.CreateStore(group_.FirstOf(value), phi.first);
      }
    }
  }

  Group& group_;
  Frame& frame_;
  llvm::IRBuilderBase& builder_;
  const StackLoop& loop_;
  const Region& region_;
  Operations operations_;
  Handover* handover_;
  llvm::function_ref<void(llvm::Value*)> before_repeating_;
  // By position.
  std::vector<Arrival> arrivals_;
};

}  // namespace

void Walk(Group& group, GroupLinalg& linalg, Handover* handover,
          const Active& all,
          llvm::function_ref<void(llvm::Value*)> before_repeating) {
  Walker(group, linalg, handover, before_repeating).RunBlock(0, all);
}

}  // namespace matlower::stack
