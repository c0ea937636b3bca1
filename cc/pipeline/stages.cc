#include "cc/pipeline/stages.h"

#include <functional>
#include <vector>

#include "cc/amx/emulate.h"
#include "cc/amx/lower_types.h"
#include "cc/canonicalize/canonicalize.h"
#include "cc/canonicalize/forward.h"
#include "cc/canonicalize/joined_columns.h"
#include "cc/hoist/hoist.h"
#include "cc/ir/linalg_ops.h"
#include "cc/ir/math_ops.h"
#include "cc/ir/matrix_ops.h"
#include "cc/ir/small_frame.h"
#include "cc/linalg/expand.h"
#include "cc/linalg/header_calls.h"
#include "cc/math/gather.h"
#include "cc/math/lower_math.h"
#include "cc/pipeline/find_by_name.h"
#include "cc/pipeline/planning.h"
#include "cc/pipeline/tile_stages.h"
#include "cc/planner/planner.h"
#include "cc/raise/raise.h"
#include "cc/stack/stacks.h"
#include "cc/target/target.h"
#include "cc/transpose/narrow_operands.h"
#include "cc/transpose/transposes.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

namespace matlower {
namespace {

bool Always(const Options& /*options*/) { return true; }

bool UnlessMinimal(const Options& options) { return !options.minimal; }

absl::StatusOr<bool> RunCanonicalize(llvm::Function& function,
                                     const StageContext& context) {
  absl::StatusOr<bool> raised =
      RaiseHeaderCalls(function, context.options.row_major);
  if (!raised.ok()) return raised;
  const bool joined = JoinColumns(function);
  absl::StatusOr<bool> changed = ScalarizeElementAccesses(function);
  return changed.ok() && (*raised || joined) ? true : changed;
}

bool NeedsCanonicalizing(const llvm::Function& function) {
  return HasElementAccess(function) || HasHeaderCall(function) ||
         MayJoinColumns(function);
}

bool CanonicalizeModule(llvm::Module& module) {
  bool changed = PassMatricesByPointer(module);
  // Inlining may bring any of the module's matrices into any of its coroutines.
  if (llvm::any_of(module, std::mem_fn(&llvm::Function::isPresplitCoroutine)) &&
      llvm::any_of(module, [](const llvm::Function& function) {
        return NeedsLowering(function) || NeedsTileEmulation(function) ||
               HasLinalgOp(function) || HasHeaderCall(function);
      })) {
    for (llvm::Function& function : module)
      changed |= AlignCoroutineFrame(function);
  }
  return changed;
}

bool Raises(const Options& options) {
  return (!options.no_raise || options.raise_blas) && !options.minimal;
}

absl::StatusOr<bool> RunRaise(llvm::Function& function,
                              const StageContext& context) {
  // Other stages' own loops are all that could be left by then.
  if (context.is_before_codegen) return false;
  return raising::Raise(function,
                        DescribeTarget(function, context.tti(function)),
                        {.loops = !context.options.no_raise,
                         .blas = context.options.raise_blas,
                         .is_final = !context.is_while_inlining});
}

absl::StatusOr<bool> RunForward(llvm::Function& function,
                                const StageContext& /*context*/) {
  return ForwardStoredMatrices(function);
}

absl::StatusOr<bool> RunGather(llvm::Function& function,
                               const StageContext& context) {
  return GatherMathCalls(function,
                         DescribeTarget(function, context.tti(function)));
}

absl::StatusOr<bool> RunHoist(llvm::Function& function,
                              const StageContext& context) {
  // What is hoisted takes room for as long as the loop runs.
  if (HasSmallFrame(function)) return false;
  return HoistSharedWork(function,
                         DescribeTarget(function, context.tti(function)));
}

absl::StatusOr<bool> RunTransposes(llvm::Function& function,
                                   const StageContext& context) {
  // A product that is turned around or bracketed anew may need a larger slot.
  if (HasSmallFrame(function)) return NarrowOperands(function);
  return OptimizeTransposes(
      function, DescribeTarget(function, context.tti(function)).core);
}

absl::StatusOr<bool> RunStacks(llvm::Function& function,
                               const StageContext& context) {
  // A group of items takes many times the room of one.
  if (HasSmallFrame(function)) return false;
  return VectorizeStacks(function,
                         DescribeTarget(function, context.tti(function)),
                         context.options.allow_contract);
}

absl::StatusOr<bool> RunLinalg(llvm::Function& function,
                               const StageContext& context) {
  return ExpandLinalg(function,
                      DescribeTarget(function, context.tti(function)));
}

absl::StatusOr<bool> RunMath(llvm::Function& function,
                             const StageContext& context) {
  const llvm::TargetTransformInfo& tti = context.tti(function);
  const llvm::TypeSize vectorizer_bits =
      tti.getRegisterBitWidth(llvm::TargetTransformInfo::RGK_FixedWidthVector);
  const bool may_vectorize =
      !context.is_before_codegen && !function.hasOptNone();
  return LowerMath(
      function, DescribeTarget(function, tti),
      may_vectorize ? static_cast<int>(vectorizer_bits.getFixedValue()) : 0);
}

}  // namespace

llvm::ArrayRef<Stage> AllStages() {
  static constexpr Stage kStages[] = {
      {"canonicalize",
       "Makes element accesses scalar, and passes wide matrices by pointer",
       Always, NeedsCanonicalizing, RunCanonicalize, CanonicalizeModule},
      {"raise", "Turns loop nests of constant size into matrix operations",
       Raises, raising::MayRaise, RunRaise},
      {"forward", "Makes one value of a matrix that is stored and loaded again",
       UnlessMinimal, HasMatrixIntrinsic, RunForward},
      {"amx-emulate", "Replaces AMX tile intrinsics with portable vector code",
       [](const Options& options) { return options.amx_emulate; },
       NeedsTileEmulation, RunAmxEmulate},
      {"amx-types", "Turns casts of AMX tiles into tile loads and stores",
       Always, HasTileValues, RunAmxTypes},
      {"gather", "Makes one vector call of independent calls such as sin",
       UnlessMinimal, HasMathFunction, RunGather},
      {"hoist", "Moves the work that all trips of a loop share ahead of it",
       UnlessMinimal, HasMatrixIntrinsic, RunHoist},
      {"transposes",
       "Folds, sinks and lifts transposes, and re-brackets chains of products",
       UnlessMinimal, HasMatrixIntrinsic, RunTransposes},
      {"stacks",
       "Gives each item a lane in loops over stacks of small matrices",
       UnlessMinimal, MayHaveStacks, RunStacks},
      {"linalg", "Expands factorisations and solves into loops and vector code",
       Always, HasLinalgOp, RunLinalg},
      {"emit", "Plans the matrix code and emits loops and vector kernels",
       Always, HasPlan, PlanAndEmit},
      {"math", "Turns sin, exp, pow and the like into vector code", Always,
       HasMathFunction, RunMath},
  };
  return kStages;
}

absl::StatusOr<const Stage*> FindStage(std::string_view name) {
  return FindByName(AllStages(), "stage", name);
}

std::vector<const Stage*> DefaultStages(const Options& options) {
  std::vector<const Stage*> stages;
  for (const Stage& stage : AllStages()) {
    if (stage.is_default(options)) stages.push_back(&stage);
  }
  return stages;
}

bool HasLeftovers(const llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function), IsMatrixOperation) ||
         llvm::any_of(llvm::instructions(function), CallsMathOp) ||
         HasTileValues(function) || HasLinalgOp(function) ||
         HasHeaderCall(function);
}

}  // namespace matlower
