#include "cc/cost/dense_product.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "cc/cost/work.h"
#include "cc/plan/registers.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

constexpr int64_t kSumsInFlight = 8;
constexpr double kMovesPerSpill = 4;
// Each kind of edge block is code of its own, and takes time to compile. Among
// kernels that are about as fast, this picks the one with the least.
constexpr double kPenaltyPerEdgeSum = 0.001;
// What the address registers can keep track of, and what is worth the code.
constexpr int64_t kMaxStridedCols = 8;
constexpr int64_t kMaxCols = 16;
constexpr int64_t kMaxHalfWidthLhs = 1024;
constexpr int64_t kMaxUnrolledMultiplies = 64;

class Search {
 public:
  Search(const Problem& problem, const Product& product, const Target& target)
      : problem_(problem),
        product_(product),
        target_(target),
        unit_(UnitLanes(problem.lanes, target)),
        steps_(llvm::divideCeilSigned(product.depth, product.group)),
        multiplies_separately_(MultipliesSeparately(product, target)) {}

  Kernel Run() {
    const int lanes = problem_.lanes;
    TryOuterProducts(lanes);
    // Half-width broadcasts are cheaper there, but such blocks reuse less of
    // each cache line.
    if (target_.splits_instructions && unit_ != lanes && product_.group == 1 &&
        (problem_.lhs_is_across ||
         problem_.result.rows * steps_ <= kMaxHalfWidthLhs))
      TryOuterProducts(unit_);
    if (problem_.lies_along_depth && product_.MayReorder() &&
        product_.group == 1) {
      for (int width = lanes; width >= 2; width /= 2) TryDotProducts(width);
    }
    return best_;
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
                 product_.rhs_has_run_time_stride ? kMaxStridedCols : kMaxCols);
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
    const bool unrolls = sums * steps_ <= kMaxUnrolledMultiplies &&
                         2 * sums <= target_.vector_registers &&
                         Fits(sums + hoisted + 1);
    for (const bool packs : {false, true}) {
      if (packs ? !problem_.lhs_is_across && product_.group == 1
                : product_.group > 1)
        continue;
      Try({Schedule::kLoop, block, lanes, packs});
      if (unrolls) Try({Schedule::kUnrolled, block, lanes, packs});
    }
  }

  void TryDotProducts(int width) {
    if (width > product_.depth) return;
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

  void Try(Kernel kernel) {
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
    kernel.cycles += DetourCycles(problem_, block, target_);
    if (kernel.cycles < best_.cycles) best_ = kernel;
  }

  Work ReadLhs(const Kernel& kernel, int64_t rows, bool is_across) const {
    if (is_across)
      return ReadAcross({rows, steps_}, kernel.lanes, problem_.lanes, target_);
    return {.loads = Ceil(rows, unit_) * static_cast<double>(steps_)};
  }

  // What is done once for each row of blocks.
  double PreparationCycles(const Kernel& kernel, int64_t rows) const {
    if (!kernel.packs_lhs) return 0;
    Work work = ReadLhs(kernel, rows, problem_.lhs_is_across);
    work.stores = ReadLhs(kernel, rows, false).loads;
    return work.Cycles() + kCyclesPerLoop;
  }

  // A shuffle network gives several k at once, whose broadcasts then all stay
  // live. What doesn't fit is spilled, and a lone vector's sums change
  // registers.
  double AcrossMoves(const Kernel& kernel, Shape block) const {
    const int64_t vectors = llvm::divideCeilSigned(block.rows, kernel.lanes);
    const int side = SideOf(problem_.lanes, target_);
    const int64_t broadcasts = vectors > 1 ? side * block.cols : 0;
    const int64_t spills =
        std::max<int64_t>(0, vectors * block.cols + side + broadcasts + 1 -
                                 target_.vector_registers);
    return kMovesPerSpill * static_cast<double>(spills) / side +
           static_cast<double>(vectors == 1 ? block.cols : 0);
  }

  double OuterProductCycles(const Kernel& kernel, Shape block) const {
    const auto cols = static_cast<double>(block.cols);
    const auto steps = static_cast<double>(steps_);
    const double sums = Ceil(block.rows, unit_) * cols;
    const bool is_across = problem_.lhs_is_across && !kernel.packs_lhs;
    Work work = ReadLhs(kernel, block.rows, is_across);
    work.multiplies = sums * steps;
    work.adds = multiplies_separately_ ? work.multiplies : 0;
    work.loads += cols * steps;
    // SSE2 has no load that broadcasts.
    if (target_.isa == Isa::kSse2 && product_.rhs_copies == 1)
      work.shuffles += cols * steps;
    if (target_.splits_instructions &&
        std::min<int64_t>(block.rows, kernel.lanes) > unit_)
      work.extra_moves +=
          kMovesPerSplitBroadcast * cols * steps + kMovesPerSplitSum * sums;
    if (is_across) work.extra_moves += AcrossMoves(kernel, block) * steps;
    work.stores = Stores(block.rows, unit_, target_) * cols;
    work.others += sums + kLoopInstructions;
    double latency = kAccumulateLatency * steps;
    if (kernel.schedule != Schedule::kLoop) {
      // What follows a dot product mostly waits for it.
      return problem_.result.size() == 1 ? work.Cycles(latency)
                                         : work.StraightCycles(latency);
    }
    work.others += kLoopInstructions * steps;
    if (product_.MayReorder()) {
      latency /=
          PartialSums(RegisterCount(block, {.lanes = kernel.lanes}), steps_);
    }
    return work.Cycles(latency) + kCyclesPerLoop;
  }

  double DotProductCycles(const Kernel& kernel, Shape block) const {
    const auto sums = static_cast<double>(block.size());
    const auto operands = static_cast<double>(block.rows + block.cols);
    const double passes = Ceil(kernel.lanes, unit_);
    const int64_t steps = llvm::divideCeilSigned(product_.depth, kernel.lanes);
    const auto trips = static_cast<double>(steps);
    // The last k are loaded in pieces, and joined.
    const double pieces = target_.HasMasksAndPermutes()
                              ? 0
                              : llvm::popcount(static_cast<uint64_t>(
                                    product_.depth % kernel.lanes));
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
    return work.Cycles(kAccumulateLatency * trips /
                       PartialSums(block.size(), steps)) +
           kCyclesPerLoop;
  }

  const Problem& problem_;
  const Product& product_;
  const Target& target_;
  int unit_;
  int64_t steps_;
  bool multiplies_separately_;
  Kernel best_{.cycles = std::numeric_limits<double>::infinity()};
};

}  // namespace

Kernel BestKernel(const Problem& problem, const Product& product,
                  const Target& target) {
  return Search(problem, product, target).Run();
}

int StepsInFlight(int64_t accumulators) {
  return static_cast<int>(llvm::bit_floor(static_cast<uint64_t>(
      std::clamp<int64_t>(kSumsInFlight / accumulators, 1, 4))));
}

int PartialSums(int64_t accumulators, int64_t steps) {
  const int copies = StepsInFlight(accumulators);
  return steps >= 4 * int64_t{copies} ? copies : 1;
}

double DetourCycles(const Problem& problem, Shape block, const Target& target) {
  const Shape result = problem.result;
  return (problem.overwrites_lhs && block.cols < result.cols) ||
                 (problem.overwrites_rhs && block.rows < result.rows)
             ? CopyCycles(result, problem.lanes, target) + kCyclesPerLoop
             : 0;
}

}  // namespace matlower
