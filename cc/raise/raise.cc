#include "cc/raise/raise.h"

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "cc/ir/alias_analysis.h"
#include "cc/ir/multiply_add.h"
#include "cc/ir/small_frame.h"
#include "cc/memory/memory_op.h"
#include "cc/raise/blas.h"
#include "cc/raise/blas_call.h"
#include "cc/raise/bounds_checks.h"
#include "cc/raise/candidates.h"
#include "cc/raise/dependences.h"
#include "cc/raise/gain.h"
#include "cc/raise/nest.h"
#include "cc/raise/overlap_tests.h"
#include "cc/raise/pinning.h"
#include "cc/raise/rewrite.h"
#include "cc/raise/user_line.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/ValueMap.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

namespace matlower::raising {
namespace {

// A loop with this property has had its remark.
constexpr const char* kExplainedLoop = "matlower.raise.explained";

// The multiply-add of a product that `loop` and an inner loop may be, or null.
const llvm::Instruction* FindProduct(const llvm::Loop& loop) {
  for (const llvm::Loop* inner : loop) {
    for (const llvm::BasicBlock* block : inner->blocks()) {
      const auto found = llvm::find_if(*block, AddsProduct);
      if (found != block->end()) return &*found;
    }
  }
  return nullptr;
}

bool IsAroundProduct(const llvm::Loop& loop) {
  return llvm::any_of(loop.blocks(), [](const llvm::BasicBlock* block) {
    return llvm::any_of(llvm::make_pointer_range(*block), CallsMultiplyAdd);
  });
}

int Height(const llvm::Loop& loop) {
  int below = 0;
  for (const llvm::Loop* inner : loop) below = std::max(below, Height(*inner));
  return below + 1;
}

// Raises one nest at a time, since each rewrite ends all analyses.
class NestRaiser {
 public:
  NestRaiser(llvm::Function& function, const Target& target, bool is_final)
      : function_(function), target_(target), is_final_(is_final) {}

  bool RaiseProducts() {
    wants_products_ = true;
    return RaiseAll();
  }

  bool RaiseElementWise(bool is_helper) {
    wants_products_ = false;
    is_helper_ = is_helper;
    return RaiseAll();
  }

 private:
  bool RaiseAll() {
    bool changed = false;
    refused_.clear();
    while (RaiseOne()) {
      TidyBlocks(function_);
      changed = true;
    }
    return changed;
  }

  bool RaiseOne() {
    LocalAliasAnalysis aliases(function_);
    llvm::LoopInfo loops(aliases.dominators());
    llvm::ScalarEvolution evolution =
        aliases.MakeScalarEvolution(function_, loops);
    const NestAnalyses analyses{loops, evolution, aliases.results()};
    if (!wants_products_) FindRaisedObjects();
    const auto in_order = loops.getLoopsInPreorder();
    for (llvm::Loop* loop : in_order) {
      if (refused_.count(loop->getHeader()) != 0 ||
          llvm::getBooleanLoopAttribute(loop, kKeptLoop) ||
          !SuitsScalarEvolution(*loop->getHeader(), aliases.dominators()) ||
          (FindProduct(*loop) != nullptr) != wants_products_)
        continue;
      if (SettleBoundsChecks(*loop, evolution)) return true;
      const absl::Status status = Try(*loop, analyses, aliases.dominators());
      if (status.ok()) return true;
      // A nest that is far from all products may be near one that is raised
      // next.
      if (!absl::IsNotFound(status)) refused_[loop->getHeader()] = status;
    }
    if (wants_products_ && AreRemarksWanted(function_)) {
      for (llvm::Loop* loop : in_order) Explain(*loop);
    }
    return false;
  }

  absl::Status Try(const llvm::Loop& loop, const NestAnalyses& analyses,
                   llvm::DominatorTree& dominators) {
    const absl::StatusOr<Nest> nest = ReadNest(loop, analyses);
    if (!nest.ok()) return nest.status();
    if (wants_products_ ? !nest->HasProduct() : nest->raised_stores.empty())
      return absl::InvalidArgumentError("it is not a matrix product");
    const absl::StatusOr<Dependences> dependences =
        FindDependences(*nest, analyses);
    if (!dependences.ok()) return dependences.status();
    if (!wants_products_ && !MayFuse(*nest, *dependences, analyses))
      return absl::NotFoundError("");
    const absl::StatusOr<int64_t> band =
        ChooseBand(*nest, *dependences, target_);
    if (!band.ok()) return band.status();
    if (!CanRewrite(*nest, analyses.evolution))
      return absl::InvalidArgumentError("an address is too complex");
    Rewrite(*nest, *dependences, *band, analyses, dominators);
    return absl::OkStatus();
  }

  void FindRaisedObjects() {
    objects_.clear();
    for (const llvm::Instruction& inst : llvm::instructions(function_)) {
      if (IsMarkedRaised(inst))
        objects_.insert(
            llvm::getUnderlyingObjectAggressive(MemoryOp::Of(inst)->pointer));
    }
  }

  // Whether element-wise work could become part of a product's step.
  bool MayFuse(const Nest& nest, const Dependences& dependences,
               const NestAnalyses& analyses) const {
    if (!nest.space.guards.empty()) return false;
    if (is_helper_ && nest.space.root->isOutermost()) return true;
    const llvm::Loop* outer = nest.space.root->getParentLoop();
    if (outer != nullptr && !IsAroundProduct(*outer)) return false;
    return dependences.tests.empty() &&
           llvm::any_of(dependences.arrays, [&](const Array& array) {
             const auto* base = llvm::dyn_cast<llvm::SCEVUnknown>(
                 analyses.evolution.getPointerBase(array.base));
             return base != nullptr &&
                    objects_.contains(
                        llvm::getUnderlyingObjectAggressive(base->getValue()));
           });
  }

  // Gives the reason for the outermost three loops around a product, of those
  // whose sizes are constant.
  void Explain(llvm::Loop& loop) const {
    const auto found = refused_.find(loop.getHeader());
    const llvm::Instruction* product = FindProduct(loop);
    if (found == refused_.end() || product == nullptr || Height(loop) > 3 ||
        llvm::getBooleanLoopAttribute(&loop, kExplainedLoop) ||
        llvm::any_of(loop.getLoopsInPreorder(), [](const llvm::Loop* inner) {
          return llvm::getBooleanLoopAttribute(inner, kKeptLoop);
        }))
      return;
    const absl::Status status = found->second;
    const auto has_better_reason = [&](const llvm::Loop* inner) {
      const auto other = refused_.find(inner->getHeader());
      return other != refused_.end() && !absl::IsUnavailable(other->second);
    };
    if (absl::IsUnavailable(status) &&
        (!is_final_ || llvm::any_of(loop, has_better_reason)))
      return;
    ReportNotRaised(*product, "NotRaised",
                    absl::StrCat("loops not raised: ", status.message()));
    for (llvm::Loop* inner : loop.getLoopsInPreorder())
      llvm::addStringMetadataToLoop(inner, kExplainedLoop, 1);
  }

  llvm::Function& function_;
  const Target& target_;
  bool is_final_;
  bool wants_products_ = true;
  bool is_helper_ = false;
  // Why each loop was not raised, by its header.
  llvm::ValueMap<const llvm::BasicBlock*, absl::Status> refused_;
  // What the raised loads and stores touch.
  llvm::SmallPtrSet<const llvm::Value*, 16> objects_;
};

bool IsRaised(const llvm::Instruction& inst) {
  return IsMarkedRaised(inst) || IsOverlapTest(inst) || CallsMultiplyAdd(&inst);
}

// Whether `inst` is matrix code that the source itself wrote. Its slots may be
// of any size, and it keeps all of the stages.
bool IsOwnMatrix(const llvm::Instruction& inst) {
  if (llvm::isa<MatrixMultiply>(inst)) return true;
  const std::optional<MemoryOp> op = MemoryOp::Of(inst);
  if (!op) return false;
  // LLVM may drop the mark of a store, but a pinned load keeps it.
  return op->stride == nullptr ? IsWide(op->type)
                               : op->stored == nullptr && !IsMarkedRaised(inst);
}

// Reports what has been raised, now that it is inlined where the user asked for
// it, and holds the function to a small frame.
bool Finish(llvm::Function& function) {
  if (HasSmallFrame(function) ||
      llvm::none_of(llvm::instructions(function), IsRaised))
    return false;
  bool has_own_matrices = false;
  for (const llvm::Instruction& inst : llvm::instructions(function)) {
    has_own_matrices |= IsOwnMatrix(inst);
    if (const auto* product = llvm::dyn_cast<MatrixMultiplyAdd>(&inst)) {
      ReportRaised(
          inst, "Raised",
          absl::StrCat("raised a product with ", product->shape().size(),
                       " sums of ", product->depth(), " terms"));
    }
  }
  if (has_own_matrices) return false;
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    if (llvm::isa<MatrixStore>(inst)) MarkRaised(inst);
  }
  function.addFnAttr(kSmallFrame);
  return true;
}

}  // namespace

bool MayRaise(const llvm::Function& function) {
  bool adds_product = false;
  for (const llvm::Instruction& inst : llvm::instructions(function)) {
    if (!llvm::isa<llvm::CallBase, llvm::BinaryOperator>(inst)) continue;
    if (IsRaised(inst) || NamesBlasRoutine(inst)) return true;
    adds_product = adds_product || AddsProduct(inst);
  }
  return !IsOffLimits(function) &&
         ((adds_product && MayHaveProductLoops(function)) ||
          IsHelperOfProducts(function));
}

bool Raise(llvm::Function& function, const Target& target,
           const RaiseOptions& options) {
  bool changed = false;
  // Other targets have no tuned kernels, and some flush denormals in vectors.
  if (!IsOffLimits(function) && target.isa != Isa::kPortable &&
      target.vector_bits >= 128) {
    changed |= RaiseBlasCalls(function, target, options);
    if (options.loops) {
      changed |= SettleOverlapTests(function, /*is_final=*/false);
      NestRaiser raiser(function, target, options.is_final);
      if (MayHaveProductLoops(function)) changed |= raiser.RaiseProducts();
      const bool is_helper = !options.is_final && IsHelperOfProducts(function);
      if (is_helper || HasRaisedProduct(function))
        changed |= raiser.RaiseElementWise(is_helper);
    }
  }
  changed |= SetPinned(function, !options.is_final);
  if (!options.is_final) return changed;
  changed |= SettleOverlapTests(function, /*is_final=*/true);
  return Finish(function) || changed;
}

}  // namespace matlower::raising
