#include "cc/cost/dense_product.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "cc/cost/kernel_cycles.h"
#include "cc/cost/work.h"
#include "cc/ir/small_frame.h"
#include "cc/plan/registers.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

// What the address registers can keep track of, and what is worth the code.
constexpr int64_t kMaxStridedCols = 8;
constexpr int64_t kMaxCols = 16;
constexpr int64_t kMaxHalfWidthLhs = 1024;
// A block with more than this has a loop over k.
constexpr int64_t kMaxUnrolledBlockMultiplies = 64;
// Longer straight code is not even listed.
constexpr int64_t kMaxListedMultiplies = 4 * kMaxStraightMultiplies;

// If the kernel `waits_for_sums`, it is visited unfused as well.
void Visit(const ProductProblem& problem, KernelChoice kernel,
           const Target& target, KernelVisitor visit, bool waits_for_sums) {
  kernel.cycles = KernelCycles(problem, kernel, target);
  visit(kernel);
  if (!problem.may_unfuse || !waits_for_sums) return;
  kernel.is_unfused = true;
  kernel.cycles = KernelCycles(problem, kernel, target);
  visit(kernel);
}

// Whether the frame has room for that many lanes of the left operand. They are
// packed there, or LLVM loads them ahead of a loop for unrolled code and
// spills.
bool FitsFrame(const ProductProblem& problem, int64_t lanes) {
  return problem.max_panel_lanes == 0 || lanes <= problem.max_panel_lanes;
}

class Search {
 public:
  Search(const ProductProblem& problem, const Target& target,
         KernelVisitor visit)
      : problem_(problem),
        visit_(visit),
        target_(target),
        core_(target.core),
        unit_(UnitLanes(problem.lanes, target)),
        steps_(llvm::divideCeilSigned(problem.depth, problem.inner.group)),
        multiplies_separately_(problem.MultipliesSeparately(target)) {}

  void Run() {
    const int lanes = problem_.lanes;
    TryOuterProducts(lanes);
    // Half-width broadcasts are cheaper there, but such blocks reuse less of
    // each cache line.
    if (core_.splits_instructions && unit_ != lanes &&
        !problem_.inner.IsDot() &&
        (problem_.lhs_is_strided ||
         problem_.result.rows * steps_ <= kMaxHalfWidthLhs))
      TryOuterProducts(unit_);
    if (problem_.lies_along_depth && problem_.may_reorder &&
        !problem_.inner.IsDot()) {
      for (int width = lanes; width >= 2; width /= 2) TryDotProducts(width);
    }
  }

 private:
  bool Fits(int64_t registers) const {
    return registers + (multiplies_separately_ ? 1 : 0) <=
           target_.vector_registers;
  }

  void TryOuterProducts(int lanes) {
    const Shape result = problem_.result;
    const int64_t max_cols =
        std::min(result.cols,
                 problem_.rhs_has_run_time_stride ? kMaxStridedCols : kMaxCols);
    const bool keeps_rhs = ReadsRhsInVectors(problem_.inner, lanes, target_);
    for (int64_t vectors = 1;
         (vectors - 1) * lanes < result.rows && Fits(vectors + 2); ++vectors) {
      // The left operand's vectors stay loaded only if several columns use
      // them.
      for (int64_t cols = 1;
           cols <= max_cols && Fits(vectors * cols + (keeps_rhs ? cols : 1) +
                                    (cols > 1 ? vectors : 1));
           ++cols) {
        TryBlock({std::min(vectors * lanes, result.rows), cols}, lanes);
      }
    }
  }

  void TryBlock(Shape block, int lanes) {
    const int64_t vectors = llvm::divideCeilSigned(block.rows, lanes);
    const int64_t sums = vectors * block.cols;
    // With no loop over k, LLVM loads what the blocks share only once.
    int64_t hoisted = 0;
    if (problem_.result.cols > block.cols) {
      hoisted = vectors * steps_;
    } else if (problem_.result.rows > block.rows) {
      hoisted = vectors + block.cols * steps_;
    }
    const bool fits_frame = FitsFrame(problem_, vectors * lanes * steps_);
    const bool unrolls =
        fits_frame && sums * steps_ <= kMaxUnrolledBlockMultiplies &&
        2 * sums <= target_.vector_registers && Fits(sums + hoisted + 1);
    for (const bool packs : {false, true}) {
      if (packs ? !problem_.lhs_is_strided && !problem_.inner.IsDot() &&
                      problem_.result.cols <= block.cols
                : problem_.inner.IsDot())
        continue;
      // A dot product has to pack, so its lowest block always stays.
      if (packs && !fits_frame && (vectors > 1 || !problem_.inner.IsDot()))
        continue;
      Try({Schedule::kLoop, block, lanes, packs});
      if (unrolls &&
          (!packs || problem_.lhs_is_strided || problem_.inner.IsDot()))
        Try({Schedule::kUnrolled, block, lanes, packs});
    }
  }

  void TryDotProducts(int width) {
    if (width > problem_.depth) return;
    const Shape result = problem_.result;
    for (int64_t rows = 1; rows <= width && rows < 2 * result.rows; rows *= 2) {
      for (int64_t cols = 1; cols <= std::min(result.cols, kMaxStridedCols) &&
                             Fits(rows * cols + cols + 1);
           ++cols) {
        Try({Schedule::kAlongDepth,
             {std::min(rows, result.rows), cols},
             width});
      }
    }
  }

  void Try(const KernelChoice& kernel) {
    Visit(problem_, kernel, target_, visit_,
          kernel.block == problem_.result &&
              kernel.schedule != Schedule::kAlongDepth &&
              RegisterCount(kernel.block, {.lanes = kernel.lanes}) <=
                  core_.SumsInFlight());
  }

  const ProductProblem& problem_;
  KernelVisitor visit_;
  const Target& target_;
  const CoreModel& core_;
  int unit_;
  int64_t steps_;
  bool multiplies_separately_;
};

}  // namespace

ProductProblem ProductProblem::Of(const ProductMeaning& meaning,
                                  const InnerStep& inner, Shape result,
                                  int lanes) {
  return {.result = result,
          .depth = meaning.depth,
          .lanes = lanes,
          .inner = inner,
          .may_reorder = meaning.MayReorder(),
          .max_panel_lanes = HasSmallFrame(*meaning.call->getFunction())
                                 ? MaxPanelLanes(*meaning.element())
                                 : 0};
}

bool ProductProblem::MultipliesSeparately(const Target& target) const {
  using enum MultiplyInstruction;
  return inner.instruction == kMultiplyAdd || inner.instruction == kPmaddwd ||
         (inner.instruction == kFusedMultiplyAdd && !target.fma);
}

void ForEachKernel(const ProductProblem& problem, const Target& target,
                   KernelVisitor visit) {
  Search(problem, target, visit).Run();
}

KernelChoice Fastest(llvm::function_ref<void(KernelVisitor)> list) {
  KernelChoice best{.cycles = std::numeric_limits<double>::infinity()};
  list([&](const KernelChoice& kernel) {
    if (kernel.cycles < best.cycles) best = kernel;
  });
  return best;
}

KernelChoice BestKernel(const ProductProblem& problem, const Target& target) {
  return Fastest(
      [&](KernelVisitor visit) { ForEachKernel(problem, target, visit); });
}

void ForEachRegisterKernel(const ProductProblem& problem, Blocking registers,
                           const Target& target, KernelVisitor visit) {
  const bool fits_frame =
      FitsFrame(problem, problem.result.rows * problem.depth);
  for (; registers.columns_per_register > 0;
       registers.columns_per_register /= 2) {
    if (RegisterCount(problem.result, registers) * problem.depth >
        (fits_frame ? kMaxListedMultiplies : kMaxStraightMultiplies))
      return;
    Visit(problem,
          {.schedule = Schedule::kUnrolled,
           .block = problem.result,
           .lanes = registers.lanes,
           .in_registers = true,
           .columns_per_register = registers.columns_per_register},
          target, visit, /*waits_for_sums=*/true);
  }
}

bool IsShortProduct(Shape result, int64_t depth, const Blocking& blocking) {
  return RegisterCount(result, blocking) * depth <= kMaxStraightMultiplies;
}

double CyclesPerTerm(Shape result, const Blocking& blocking,
                     bool lhs_repeats_as_loaded, const CoreModel& core) {
  const auto registers = static_cast<double>(RegisterCount(result, blocking));
  const double multiplying = registers / core.multiplies_per_cycle;
  if (blocking.columns_per_register == 1) return multiplying;
  return multiplying +
         core.shuffle_cycles * (registers + (lhs_repeats_as_loaded ? 0 : 1));
}

int StepsInFlight(int64_t accumulators, const CoreModel& core) {
  return static_cast<int>(llvm::bit_floor(static_cast<uint64_t>(
      std::clamp<int64_t>(core.SumsInFlight() / accumulators, 1, 4))));
}

int PartialSums(int64_t accumulators, int64_t steps, const CoreModel& core,
                bool is_on_chain) {
  const int copies = StepsInFlight(accumulators, core);
  if (steps >= 4 * int64_t{copies}) return copies;
  // Elsewhere, other work hides the latency of so short a sum.
  return is_on_chain && steps >= 4 ? std::min(copies, 2) : 1;
}

int64_t LiveWhileTransposing(Shape sums, int64_t steps) {
  return sums.size() + steps * (1 + std::min(sums.rows, sums.cols + 1));
}

int StepsPerTrip(Shape sums, int64_t side, bool reads_rhs_in_vectors,
                 const Target& target) {
  if (!target.HasMasksAndPermutes()) {
    side = std::min<int64_t>(side, 4);
  } else if (side > 2 &&
             LiveWhileTransposing(sums, side) > target.vector_registers) {
    side /= 2;
  }
  return std::max({StepsInFlight(sums.size(), target.core),
                   static_cast<int>(std::min<int64_t>(side, 8)),
                   reads_rhs_in_vectors ? 4 : 1});
}

double CopyBackCycles(const ProductProblem& problem, Shape block,
                      const Target& target) {
  const Shape result = problem.result;
  return (problem.overwrites_lhs && block.cols < result.cols) ||
                 (problem.overwrites_rhs && block.rows < result.rows)
             ? CopyCycles(result, problem.lanes, target) +
                   target.core.loop_cycles
             : 0;
}

}  // namespace matlower
