#include "cc/cost/dense_product.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "cc/cost/work.h"
#include "cc/ir/small_frame.h"
#include "cc/plan/registers.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

constexpr double kMovesPerSpill = 4;
// Each kind of edge block is code of its own, and takes time to compile. Among
// kernels that are about as fast, this picks the one with the least.
constexpr double kPenaltyPerEdgeSum = 0.001;
constexpr double kPenaltyOutOfCache = 1.25;
// What the address registers can keep track of, and what is worth the code.
constexpr int64_t kMaxStridedCols = 8;
constexpr int64_t kMaxCols = 16;
constexpr int64_t kMaxHalfWidthLhs = 1024;
// A block with more than this has a loop over k.
constexpr int64_t kMaxUnrolledBlockMultiplies = 64;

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
    for (int64_t vectors = 1;
         (vectors - 1) * lanes < result.rows && Fits(vectors + 2); ++vectors) {
      // The left operand's vectors stay loaded only if several columns use
      // them.
      for (int64_t cols = 1; cols <= max_cols && Fits(vectors * cols + 1 +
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
    const bool unrolls = sums * steps_ <= kMaxUnrolledBlockMultiplies &&
                         2 * sums <= target_.vector_registers &&
                         Fits(sums + hoisted + 1);
    for (const bool packs : {false, true}) {
      if (packs ? !problem_.lhs_is_strided && !problem_.inner.IsDot() &&
                      problem_.result.cols <= block.cols
                : problem_.inner.IsDot())
        continue;
      // A dot product has to pack, so its lowest block always stays.
      if (packs && problem_.max_panel_lanes != 0 &&
          vectors * lanes * steps_ > problem_.max_panel_lanes &&
          (vectors > 1 || !problem_.inner.IsDot()))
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
    for (int64_t rows = 1; rows <= width; rows *= 2) {
      for (int64_t cols = 1; cols <= std::min(result.cols, kMaxStridedCols) &&
                             Fits(rows * cols + cols + 1);
           ++cols) {
        Try({Schedule::kAlongDepth,
             {std::min(rows, result.rows), cols},
             width});
      }
    }
  }

  void Try(KernelChoice kernel) {
    const Shape result = problem_.result;
    const Shape block = kernel.block;
    double edge_sums = 0;
    for (const auto [rows, row_blocks] :
         {std::pair{block.rows, result.rows / block.rows},
          std::pair{result.rows % block.rows, int64_t{1}}}) {
      if (rows == 0) continue;
      double cycles = PreparationCycles(kernel, rows);
      for (const auto [cols, col_blocks] :
           {std::pair{block.cols, result.cols / block.cols},
            std::pair{result.cols % block.cols, int64_t{1}}}) {
        if (cols == 0) continue;
        if (rows != block.rows || cols != block.cols)
          edge_sums += Ceil(rows, kernel.lanes) * static_cast<double>(cols);
        cycles += static_cast<double>(col_blocks) *
                  (kernel.schedule == Schedule::kAlongDepth
                       ? DotProductCycles(kernel, {rows, cols})
                       : OuterProductCycles(kernel, {rows, cols}));
      }
      kernel.cycles += static_cast<double>(row_blocks) * cycles;
    }
    kernel.cycles *= 1 + kPenaltyPerEdgeSum * edge_sums;
    if (LeavesCache(kernel)) kernel.cycles *= kPenaltyOutOfCache;
    kernel.cycles += CopyBackCycles(problem_, block, target_);
    visit_(kernel);
    kernel.is_unfused = true;
    if (problem_.may_unfuse && block == result &&
        kernel.schedule != Schedule::kAlongDepth &&
        RegisterCount(block, {.lanes = kernel.lanes}) <= core_.SumsInFlight())
      visit_(kernel);
  }

  // Whether the left operand leaves the L1 cache between one block of columns
  // and the next.
  bool LeavesCache(const KernelChoice& kernel) const {
    return kernel.schedule == Schedule::kLoop && !kernel.packs_lhs &&
           kernel.block.rows < problem_.result.rows &&
           problem_.result.cols > 3 * kernel.block.cols &&
           problem_.lhs_stride_bytes * problem_.depth > core_.l1_bytes;
  }

  Work ReadLhs(const KernelChoice& kernel, int64_t rows,
               bool is_strided) const {
    if (is_strided)
      return ReadTransposing({rows, steps_}, kernel.lanes, problem_.lanes,
                             target_);
    return {.loads = Ceil(rows, unit_) * static_cast<double>(steps_)};
  }

  // What is done once for each row of blocks.
  double PreparationCycles(const KernelChoice& kernel, int64_t rows) const {
    if (!kernel.packs_lhs) return 0;
    Work work = ReadLhs(kernel, rows, problem_.lhs_is_strided);
    work.stores = ReadLhs(kernel, rows, false).loads;
    return work.Cycles(core_) + core_.loop_cycles;
  }

  // A shuffle network gives several k at once, whose broadcasts then all stay
  // live. What doesn't fit is spilled, and a lone vector's sums change
  // registers.
  double TransposingMoves(const KernelChoice& kernel, Shape block) const {
    const int64_t vectors = llvm::divideCeilSigned(block.rows, kernel.lanes);
    const int side = SideOf(problem_.lanes, target_);
    const int64_t broadcasts = vectors > 1 ? side * block.cols : 0;
    const int64_t spills =
        std::max<int64_t>(0, vectors * block.cols + side + broadcasts + 1 -
                                 target_.vector_registers);
    return kMovesPerSpill * static_cast<double>(spills) / side +
           static_cast<double>(vectors == 1 ? block.cols : 0);
  }

  double OuterProductCycles(const KernelChoice& kernel, Shape block) const {
    const auto cols = static_cast<double>(block.cols);
    const auto steps = static_cast<double>(steps_);
    const double sums = Ceil(block.rows, unit_) * cols;
    const bool is_strided = problem_.lhs_is_strided && !kernel.packs_lhs;
    Work work = ReadLhs(kernel, block.rows, is_strided);
    work.multiplies = sums * steps;
    work.adds = multiplies_separately_ ? work.multiplies : 0;
    work.loads += cols * steps;
    // SSE2 has no load that broadcasts.
    if (target_.isa == Isa::kSse2 && !problem_.rhs_is_broadcast)
      work.shuffles += cols * steps;
    if (core_.splits_instructions &&
        std::min<int64_t>(block.rows, kernel.lanes) > unit_)
      work.extra_moves +=
          kMovesPerSplitBroadcast * cols * steps + kMovesPerSplitSum * sums;
    if (is_strided) work.extra_moves += TransposingMoves(kernel, block) * steps;
    work.stores = Stores(block.rows, unit_, target_) * cols;
    work.others += sums + kLoopInstructions;
    double latency = core_.accumulate_latency * steps;
    if (kernel.schedule != Schedule::kLoop) {
      // What follows a dot product mostly waits for it.
      return problem_.result.size() == 1 ? work.Cycles(core_, latency)
                                         : work.StraightCycles(core_, latency);
    }
    work.others += kLoopInstructions * steps;
    if (problem_.may_reorder) {
      latency /= PartialSums(RegisterCount(block, {.lanes = kernel.lanes}),
                             steps_, core_);
    }
    return work.Cycles(core_, latency) + core_.loop_cycles;
  }

  double DotProductCycles(const KernelChoice& kernel, Shape block) const {
    const auto sums = static_cast<double>(block.size());
    const auto operands = static_cast<double>(block.rows + block.cols);
    const double passes = Ceil(kernel.lanes, unit_);
    const int64_t steps = llvm::divideCeilSigned(problem_.depth, kernel.lanes);
    const auto trips = static_cast<double>(steps);
    // The last k are loaded in pieces, and joined.
    const double pieces = target_.HasMasksAndPermutes()
                              ? 0
                              : llvm::popcount(static_cast<uint64_t>(
                                    problem_.depth % kernel.lanes));
    // Each sum takes about one add to merge, and each column a few to finish.
    const double merges = passes * sums + static_cast<double>(block.cols) *
                                              (llvm::Log2_32(kernel.lanes) -
                                               llvm::Log2_64_Ceil(block.rows));
    const double multiplies = passes * sums * trips;
    const Work work{.multiplies = multiplies,
                    .adds = merges + (multiplies_separately_ ? multiplies : 0),
                    .shuffles = 2 * merges + operands * pieces,
                    .loads = operands * (passes * trips + pieces),
                    .stores = Stores(block.rows, unit_, target_) *
                              static_cast<double>(block.cols),
                    .others = passes * sums + kLoopInstructions * trips};
    return work.Cycles(core_, core_.accumulate_latency * trips /
                                  PartialSums(block.size(), steps, core_)) +
           core_.loop_cycles;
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

void ForEachRegisterKernel(const ProductProblem& problem,
                           const Blocking& registers, const Target& target,
                           KernelVisitor visit) {
  const Shape result = problem.result;
  const auto depth = static_cast<double>(problem.depth);
  const auto sums = static_cast<double>(RegisterCount(result, registers));
  Work work = {.loads = Ceil(result.rows, registers.lanes) * depth};
  if (problem.lhs_is_strided) {
    work = ReadTransposing({result.rows, problem.depth}, registers.lanes,
                           problem.lanes, target);
  }
  work.multiplies = sums * depth;
  work.adds = problem.MultipliesSeparately(target) ? work.multiplies : 0;
  if (registers.columns_per_register == 1) {
    work.loads += static_cast<double>(result.cols) * depth;
  } else {
    work.shuffles += work.multiplies;
  }
  work.stores = sums;
  KernelChoice kernel{.schedule = Schedule::kUnrolled,
                      .block = result,
                      .lanes = registers.lanes,
                      .in_registers = true,
                      .columns_per_register = registers.columns_per_register};
  const CoreModel& core = target.core;
  kernel.cycles =
      problem.is_on_chain
          ? work.Cycles(core, core.accumulate_latency * depth)
          : work.StraightCycles(core, core.accumulate_latency * depth);
  visit(kernel);
  kernel.is_unfused = true;
  work.adds = work.multiplies;
  kernel.cycles =
      problem.is_on_chain
          ? work.Cycles(core, core.add_latency * depth + 1)
          : work.StraightCycles(core, core.accumulate_latency * depth);
  if (problem.may_unfuse) visit(kernel);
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

int TransposedSteps(int64_t side, int64_t vectors, int64_t cols,
                    const Target& target) {
  if (!target.HasMasksAndPermutes())
    return static_cast<int>(std::min<int64_t>(side, 4));
  const int64_t live =
      vectors * cols + side * (1 + std::min(vectors, cols + 1));
  return static_cast<int>(std::min<int64_t>(
      8, live <= target.vector_registers || side <= 2 ? side : side / 2));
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
