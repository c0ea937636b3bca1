#include "cc/stack/stacks.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cc/ir/alias_analysis.h"
#include "cc/ir/attributes.h"
#include "cc/ir/linalg_ops.h"
#include "cc/ir/matrix_ops.h"
#include "cc/ir/remarks.h"
#include "cc/shape/shape_map.h"
#include "cc/stack/analysis/gain.h"
#include "cc/stack/analysis/kind.h"
#include "cc/stack/analysis/odds.h"
#include "cc/stack/analysis/stack_loop.h"
#include "cc/stack/group/group_loop.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/Attributes.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

namespace matlower {
namespace {

constexpr Remarks kRemarks("matlower-stacks");

// An inner loop's lanes are filled whatever the outer loop's length.
constexpr double kInnerLoopBonus = 1.25;

// The instruction that makes `loop` a matter for this stage, or null. Remarks
// point at it. Straight scalar code is for LLVM's own vectoriser.
const llvm::Instruction* FindWork(const llvm::Loop& loop) {
  // clang writes vectorize(disable) as a width of 1.
  if ((llvm::hasVectorizeTransformation(&loop) & llvm::TM_Disable) != 0 ||
      llvm::getOptionalElementCountLoopAttribute(&loop) ==
          llvm::ElementCount::getFixed(1))
    return nullptr;
  for (const llvm::BasicBlock* block : loop.blocks()) {
    for (const llvm::Instruction& inst : *block) {
      if (IsMatrixIntrinsic(&inst) || llvm::isa<LinalgCall>(inst)) return &inst;
    }
  }
  const llvm::BasicBlock* header = loop.getHeader();
  return header->getParent()->hasFnAttribute(stack::kWholeStacks) &&
                 !loop.isInnermost()
             ? header->getTerminator()
             : nullptr;
}

// While this lives, a value leaves an inner loop only through a phi.
class ClosedLoops {
 public:
  ClosedLoops(llvm::Function& function, const llvm::LoopInfo& loops,
              const llvm::DominatorTree& dominators) {
    const auto for_each_phi = [&](auto visit) {
      for (llvm::BasicBlock& block : function)
        llvm::for_each(block.phis(), visit);
    };
    llvm::DenseSet<const llvm::PHINode*> own;
    for_each_phi([&](const llvm::PHINode& phi) { own.insert(&phi); });
    for (const llvm::Loop* outermost : loops) {
      if (FindWork(*outermost) == nullptr) continue;
      for (llvm::Loop* inner : *outermost)
        llvm::formLCSSARecursively(*inner, dominators, &loops, nullptr);
    }
    for_each_phi([&](llvm::PHINode& phi) {
      if (!own.contains(&phi)) added_.emplace_back(&phi);
    });
  }
  ClosedLoops(const ClosedLoops&) = delete;
  ClosedLoops& operator=(const ClosedLoops&) = delete;

  // The planner would give each phi of a large matrix a copy.
  ~ClosedLoops() {
    for (bool is_stale = true; std::exchange(is_stale, false);) {
      for (const llvm::WeakVH& handle : added_) {
        auto* phi = llvm::cast_or_null<llvm::PHINode>(handle);
        llvm::Value* value = phi != nullptr ? phi->hasConstantValue() : nullptr;
        if (value == nullptr) continue;
        phi->replaceAllUsesWith(value);
        phi->eraseFromParent();
        is_stale = true;
      }
    }
  }

 private:
  std::vector<llvm::WeakVH> added_;
};

struct Choice {
  llvm::WeakVH header;
  int width = 1;
};

// Chooses at most one loop on each path through a nest.
class Chooser {
 public:
  Chooser(llvm::Function& function, const Target& target)
      : target_(target),
        analysis_(function),
        loops_(analysis_.dominators()),
        closed_(function, loops_, analysis_.dominators()),
        evolution_(analysis_.MakeScalarEvolution(function, loops_)) {}

  std::vector<Choice> Choose(llvm::Function& function) {
    if (llvm::none_of(loops_, [](auto* loop) { return FindWork(*loop); }))
      return {};
    const ShapeMap shapes = InferShapes(function);
    for (llvm::Loop* loop : llvm::reverse(loops_)) Judge(*loop, shapes);
    std::vector<Choice> chosen;
    for (const Verdict& verdict : verdicts_) {
      if (verdict.width == 1) {
        kRemarks.Missed(*verdict.work, "NotVectorized",
                        "the loop does one item at a time, since " +
                            llvm::Twine(verdict.reason));
        continue;
      }
      kRemarks.Applied(
          *verdict.work, "Vectorized",
          "the loop does " + llvm::Twine(verdict.width) +
              " items at once, one in each lane" +
              (verdict.reason.empty() ? ""
                                      : ", and the rest in order, since ") +
              verdict.reason);
      chosen.push_back({verdict.header, verdict.width});
    }
    return chosen;
  }

 private:
  struct Verdict {
    llvm::BasicBlock* header;
    const llvm::Instruction* work;
    int width = 1;
    std::string reason;
  };

  // Returns the cycles that are saved in a trip of `loop`.
  double Judge(llvm::Loop& loop, const ShapeMap& shapes) {
    Verdict verdict{.header = loop.getHeader(), .work = FindWork(loop)};
    if (verdict.work == nullptr) return 0;
    const size_t earlier = verdicts_.size();
    double saved_inside = 0;
    for (llvm::Loop* inner : loop) {
      if (const double saved = Judge(*inner, shapes); saved > 0)
        saved_inside += saved * stack::GuessTrips(*inner, evolution_);
    }

    const absl::StatusOr<stack::StackLoop> found =
        stack::MatchStackLoop(loop, loops_, analysis_, evolution_);
    const absl::StatusOr<stack::Gain> gain =
        found.ok() ? stack::EstimateGain(*found, shapes, target_)
                   : found.status();
    if (gain.ok() && gain->cycles > kInnerLoopBonus * saved_inside) {
      verdict.width = gain->width;
      verdict.reason = found->dependence;
      verdicts_.resize(earlier);
      verdicts_.push_back(std::move(verdict));
      return gain->cycles;
    }
    // A loop that only polls is not the user's.
    if (saved_inside == 0 && !stack::OnlyPolls(loop)) {
      verdict.reason = gain.status().message();
      verdicts_.push_back(std::move(verdict));
    }
    return saved_inside;
  }

  const Target& target_;
  LocalAliasAnalysis analysis_;
  llvm::LoopInfo loops_;
  ClosedLoops closed_;
  llvm::ScalarEvolution evolution_;
  std::vector<Verdict> verdicts_;
};

// Each loop is analysed afresh, since the one before has changed the function.
void Vectorize(llvm::Function& function, const Choice& choice,
               const Target& target, bool allow_contract) {
  LocalAliasAnalysis analysis(function);
  llvm::LoopInfo loops(analysis.dominators());
  llvm::Loop* loop =
      loops.getLoopFor(llvm::cast_or_null<llvm::BasicBlock>(choice.header));
  if (loop == nullptr || loop->getHeader() != choice.header) return;
  const ClosedLoops closed(function, loops, analysis.dominators());
  absl::StatusOr<stack::StackLoop> found;
  stack::Bounds bounds;
  {
    llvm::ScalarEvolution evolution =
        analysis.MakeScalarEvolution(function, loops);
    // Asked about this loop first, it would recurse through all that lead to
    // it.
    for (const llvm::Loop* earlier : loops.getLoopsInPreorder()) {
      if (earlier == loop) break;
      if (SuitsScalarEvolution(*earlier->getHeader(), analysis.dominators()))
        evolution.getBackedgeTakenCount(earlier);
    }
    found = stack::MatchStackLoop(*loop, loops, analysis, evolution);
    if (!found.ok()) return;
    bounds =
        stack::Bounds::Compute(*found, loops, analysis.dominators(), evolution);
  }
  stack::EmitGroupLoop(*found, bounds, choice.width, loops,
                       analysis.dominators(), target, allow_contract);
}

}  // namespace

bool MayHaveStacks(const llvm::Function& function) {
  return HasMatrixIntrinsic(function) || HasLinalgOp(function) ||
         function.hasFnAttribute(stack::kWholeStacks);
}

bool VectorizeStacks(llvm::Function& function, const Target& target,
                     bool allow_contract) {
  if (function.hasOptSize() || function.hasOptNone() ||
      function.hasFnAttribute(llvm::Attribute::StrictFP) ||
      function.isPresplitCoroutine() ||
      function.getDataLayout().isBigEndian() ||
      function.getDataLayout().getIndexSizeInBits(0) != 64) {
    return false;
  }
  const std::vector<Choice> chosen = Chooser(function, target).Choose(function);
  if (chosen.empty()) return false;
  for (const Choice& choice : chosen)
    Vectorize(function, choice, target, allow_contract);
  for (llvm::BasicBlock& block : llvm::reverse(function)) {
    for (llvm::Instruction& inst :
         llvm::make_early_inc_range(llvm::reverse(block))) {
      if (llvm::isInstructionTriviallyDead(&inst)) inst.eraseFromParent();
    }
  }
  AllowAddressTests(function);
  function.addFnAttr(kHasGroups);
  llvm::AttributeFuncs::updateMinLegalVectorWidthAttr(function,
                                                      target.vector_bits);
  return true;
}

}  // namespace matlower
