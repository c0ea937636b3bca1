#include "cc/cost/kernel_cycles.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <numeric>

#include "cc/cost/work.h"
#include "cc/plan/registers.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

// Each kind of edge block is code of its own, and takes time to compile. Among
// kernels that are about as fast, this picks the one with the least.
constexpr double kPenaltyPerEdgeSum = 0.001;
constexpr double kPenaltyOutOfCache = 1.25;
// Lines that are a multiple of this far apart compete for one set of the L1.
constexpr int64_t kCacheWayBytes = 4096;
// A line that no earlier block has read takes longer to come.
constexpr double kColdLine = 2;

double Real(int64_t count) { return static_cast<double>(count); }

class Estimator {
 public:
  Estimator(const ProductProblem& problem, const KernelChoice& kernel,
            const Target& target)
      : problem_(problem),
        kernel_(kernel),
        target_(target),
        core_(target.core),
        unit_(UnitLanes(problem.lanes, target)),
        lane_bytes_(LaneBytes(problem.lanes, target)),
        steps_(llvm::divideCeilSigned(problem.depth, problem.inner.group)),
        transposes_(problem.lhs_is_strided && !kernel.packs_lhs),
        adds_separately_(problem.MultipliesSeparately(target) ||
                         kernel.is_unfused),
        steps_per_trip_(StepsPerTrip()) {}

  double Cycles() && {
    if (kernel_.in_registers) return InRegisters().Cycles(core_);
    ForEachSize(
        problem_.result.rows, kernel_.block.rows,
        [&](int64_t rows, int64_t count) { AddRowOfBlocks(rows, count); });
    double cycles = std::lerp(one_by_one_, all_.Cycles(core_),
                              std::min(1.0, core_.overlap));
    cycles *= 1 + kPenaltyPerEdgeSum * edge_sums_;
    if (LeavesCache()) cycles *= kPenaltyOutOfCache;
    return cycles + CopyBackCycles(problem_, kernel_.block, target_);
  }

 private:
  int64_t Vectors(int64_t rows) const {
    return llvm::divideCeilSigned(rows, kernel_.lanes);
  }

  int64_t StepsPerTrip() const {
    if (kernel_.schedule != Schedule::kLoop) return steps_;
    return matlower::StepsPerTrip(
        {Vectors(kernel_.block.rows), kernel_.block.cols},
        transposes_ ? TransposedSideOf(problem_.lanes, target_) : 1,
        ReadsRhsInVectors(problem_.inner, kernel_.lanes, target_), target_);
  }

  bool LoopsOverDepth() const { return steps_ >= 2 * steps_per_trip_; }

  // A left operand with so long a stride takes a page for every few k.
  bool LeavesCache() const {
    return kernel_.schedule == Schedule::kLoop && !kernel_.packs_lhs &&
           kernel_.block.rows < problem_.result.rows &&
           problem_.result.cols > 3 * kernel_.block.cols &&
           2 * problem_.lhs_stride_bytes * problem_.depth >= core_.l2_bytes;
  }

  bool OutgrowsL1() const {
    const Shape result = problem_.result;
    return lane_bytes_ *
               (result.size() + (result.rows + result.cols) * steps_) >
           core_.l1_bytes;
  }

  double Lines(int64_t lanes) const {
    return Real(lanes * lane_bytes_) / kLineBytes;
  }

  void Add(const Work& work, int64_t count) {
    one_by_one_ += Real(count) * work.Cycles(core_);
    all_.Add(work, Real(count));
  }

  // The next block, or the next product, starts before this one's sums are
  // done.
  void Wait(Work& work, double latency) const {
    const bool is_waited_for =
        problem_.is_on_chain || problem_.result.size() == 1;
    work.latency = is_waited_for ? latency : work.Unhidden(latency, core_);
  }

  double SumLatency() const {
    return Real(steps_) *
           (kernel_.is_unfused ? core_.add_latency : core_.accumulate_latency);
  }

  Work ReadLhs(int64_t rows, int64_t cols_at_once) const {
    const Shape shape{rows, steps_};
    if (problem_.lhs_is_strided) {
      return ReadTransposing(shape, kernel_.lanes, problem_.lanes, target_,
                             problem_.lhs_stride_bytes, cols_at_once);
    }
    return ReadColumns(shape, problem_.lanes, target_,
                       problem_.lhs_stride_bytes,
                       /*may_overrun=*/!kernel_.in_registers);
  }

  void Multiply(Work& work, double sums) const {
    work.multiplies += sums * Real(steps_);
    if (adds_separately_) work.adds += sums * Real(steps_);
    // Those adds get in the way of any shuffles.
    if (kernel_.is_unfused)
      work.extra_moves += (transposes_ ? 2 : 0.5) * sums * Real(steps_);
  }

  Work Broadcast(Shape block) const {
    const double count = Real(block.cols * steps_);
    if (!kernel_.in_registers &&
        ReadsRhsInVectors(problem_.inner, kernel_.lanes, target_))
      return {.loads = count / kernel_.lanes};
    Work work{.loads = count};
    // SSE2 has no load that broadcasts.
    if (target_.isa == Isa::kSse2 && !problem_.rhs_is_broadcast)
      work.shuffles = count;
    if (core_.splits_instructions &&
        std::min<int64_t>(block.rows, kernel_.lanes) > unit_) {
      work.extra_moves =
          kMovesPerSplitBroadcast * count +
          kMovesPerSplitSum * Ceil(block.rows, unit_) * Real(block.cols);
    }
    return work;
  }

  Work Write(Shape block) const {
    return WriteColumns(block, problem_.lanes, target_,
                        problem_.result_stride_bytes,
                        block.rows == problem_.result.rows);
  }

  Work InRegisters() const {
    const Shape result = problem_.result;
    const int shared = kernel_.columns_per_register;
    const double sums =
        Ceil(result.rows, kernel_.lanes) * Ceil(result.cols, shared);
    Work work = ReadLhs(result.rows, steps_);
    Multiply(work, sums);
    if (shared == 1) {
      work.Add(Broadcast(result));
      work.Add(Write(result));
    } else {
      // Each term picks its lanes of the right operand, from two registers if
      // they are near enough, and repeats a column of the left one.
      const int64_t size = result.cols * steps_;
      const bool is_near = IsShuffledWhole(size, problem_.lanes) &&
                           (problem_.rhs_is_strided ||
                            shared * steps_ <= 2 * int64_t{problem_.lanes});
      const bool is_ragged = !llvm::isPowerOf2_64(result.rows);
      const double stores = problem_.result_stride_bytes == 0
                                ? 0
                                : Ceil(result.size(), problem_.lanes);
      work.loads += is_near ? Ceil(size, problem_.lanes) : Real(size);
      work.shuffles += sums * Real(steps_) + (is_ragged ? stores : 0) +
                       (is_ragged || transposes_ ? Real(steps_) : 0);
      work.stores += stores;
    }
    Wait(work, SumLatency() + (kernel_.is_unfused ? 1 : 0));
    return work;
  }

  // With no loop over k, LLVM keeps what the blocks share in registers.
  bool KeepsLhs(int64_t rows) const {
    const int64_t vectors = Vectors(rows);
    const int64_t for_shuffles = !transposes_ ? 0 : vectors > 3 ? 4 : 1;
    return !LoopsOverDepth() &&
           problem_.result.cols >= 2 * kernel_.block.cols &&
           vectors * (steps_ + kernel_.block.cols) + 1 + for_shuffles <=
               target_.vector_registers;
  }

  void AddRowOfBlocks(int64_t rows, int64_t count) {
    const Shape result = problem_.result;
    if (kernel_.schedule == Schedule::kAlongDepth) {
      return ForEachSize(result.cols, kernel_.block.cols,
                         [&](int64_t cols, int64_t times) {
                           CountEdge({rows, cols});
                           Add(DotProducts({rows, cols}), count * times);
                         });
    }
    const bool keeps_lhs = KeepsLhs(rows);
    if (kernel_.packs_lhs || keeps_lhs) Add(Preparation(rows), count);
    const bool keeps_rhs =
        !LoopsOverDepth() && result.cols < 2 * kernel_.block.cols && count > 1;
    if (keeps_rhs) {
      Work work = Broadcast({rows, result.cols});
      work.stalls =
          Spills((result.cols + (problem_.lhs_is_strided ? 3 : 0)) * steps_ +
                 Vectors(rows) * (kernel_.block.cols + 1));
      Add(work, 1);
    }
    ForEachSize(
        result.cols, kernel_.block.cols, [&](int64_t cols, int64_t times) {
          const Shape block{rows, cols};
          CountEdge(block);
          const bool has_lhs =
              keeps_lhs && (kernel_.packs_lhs || cols == kernel_.block.cols);
          Work work = has_lhs ? Work{} : LhsOf(block);
          // SSE2 can't make an unaligned load part of a multiply.
          if (target_.isa == Isa::kSse2) work.extra_moves += work.loads;
          if (!keeps_rhs) work.Add(Broadcast(block));
          if (OutgrowsL1()) work.l2_lines += LinesFromL2(block, keeps_lhs);
          Add(OuterProducts(block, work), count * times);
        });
  }

  void CountEdge(Shape block) {
    if (block != kernel_.block)
      edge_sums_ += Real(Vectors(block.rows) * block.cols);
  }

  double Spills(int64_t live) const {
    return core_.spill_cycles *
           Real(std::max<int64_t>(0, live - target_.vector_registers));
  }

  Work Preparation(int64_t rows) const {
    const int side = TransposedSideOf(problem_.lanes, target_);
    Work work = ReadLhs(rows, kernel_.packs_lhs ? std::max(4, side) : steps_);
    if (OutgrowsL1()) work.l2_lines = kColdLine * Lines(rows * steps_);
    // A short panel never reaches memory.
    if (kernel_.packs_lhs && (LoopsOverDepth() || steps_ > side)) {
      work.stores = Ceil(rows, unit_) * Real(steps_);
      work.stalls = core_.loop_cycles;
    }
    return work;
  }

  Work LhsOf(Shape block) const {
    if (kernel_.packs_lhs)
      return {.loads = Ceil(block.rows, unit_) * Real(steps_)};
    Work work = ReadLhs(block.rows, steps_per_trip_);
    if (!transposes_) return work;
    // A shuffle network gives several k at once, which then all stay live.
    const int64_t at_once = std::min<int64_t>(
        {steps_per_trip_, steps_, TransposedSideOf(problem_.lanes, target_)});
    work.stalls = Spills(LiveWhileTransposing({Vectors(block.rows), block.cols},
                                              at_once)) *
                  Real(steps_) / Real(at_once);
    return work;
  }

  double LinesFromL2(Shape block, bool keeps_lhs) const {
    const Shape result = problem_.result;
    const auto extra_line = [&](int64_t stride_bytes) {
      return block.rows < result.rows && stride_bytes % kLineBytes != 0 ? 1 : 0;
    };
    const double per_step =
        kernel_.packs_lhs
            ? Lines(Vectors(block.rows) * kernel_.lanes)
            : Lines(block.rows) + extra_line(problem_.lhs_stride_bytes);
    const double panel = per_step * Real(steps_);
    const double l1_lines = Real(core_.l1_bytes) / kLineBytes;
    // Columns that are a power of two apart crowd into a few sets.
    const double crowded =
        kernel_.packs_lhs || problem_.lhs_stride_bytes == 0
            ? 0
            : Real(std::gcd(problem_.lhs_stride_bytes, kCacheWayBytes) *
                   steps_) /
                  kLineBytes;
    const double rhs = Lines(block.cols * steps_);
    const double taken = std::max(panel, crowded) +
                         (problem_.rhs_is_strided ? Real(steps_) : rhs);
    const double evicted = std::clamp(4 * taken / l1_lines - 3, 0.0, 1.0);
    double lines =
        Real(block.cols) *
        (Lines(block.rows) + extra_line(problem_.result_stride_bytes));
    if (!keeps_lhs) lines += evicted * panel;
    if (!keeps_lhs && !kernel_.packs_lhs)
      lines += kColdLine * (1 - evicted) * panel * Real(block.cols) /
               Real(result.cols);
    if (kernel_.block.rows == result.rows ||
        panel + Lines(result.cols * steps_) > 0.8 * l1_lines)
      lines += kColdLine * rhs;
    return lines;
  }

  // `work` is that of reading the operands.
  Work OuterProducts(Shape block, Work work) const {
    const double sums = Ceil(block.rows, unit_) * Real(block.cols);
    Multiply(work, sums);
    const Work write = Write(block);
    work.Add(write);
    work.others += sums + kLoopInstructions;
    // The stores all come at the end, and only so many can wait their turn.
    work.stalls += core_.queued_store_cycles *
                   std::max(0.0, write.stores - core_.hidden_stores);
    if (block.cols != kernel_.block.cols)
      work.stalls += core_.edge_cycles * sums;
    // Blocks of one sum fill the scheduler before they fill the multipliers.
    if (sums == 1 && !LoopsOverDepth()) work.extra_moves += 2 * Real(steps_);
    double latency = SumLatency();
    if (LoopsOverDepth()) {
      work.others += kLoopInstructions * Real(steps_ / steps_per_trip_);
    }
    if (kernel_.schedule == Schedule::kLoop) work.stalls += core_.loop_cycles;
    if (problem_.may_reorder) {
      latency /= PartialSums(Vectors(block.rows) * block.cols, steps_, core_,
                             problem_.is_on_chain);
    }
    Wait(work, latency);
    return work;
  }

  Work DotProducts(Shape block) const {
    const double sums = Real(block.size());
    const double operands = Real(block.rows + block.cols);
    const double passes = Ceil(kernel_.lanes, unit_);
    const int64_t steps = llvm::divideCeilSigned(problem_.depth, kernel_.lanes);
    const double trips = Real(steps);
    // The last k are loaded in pieces, and joined.
    const double pieces = target_.HasMasksAndPermutes()
                              ? 0
                              : llvm::popcount(static_cast<uint64_t>(
                                    problem_.depth % kernel_.lanes));
    // Each sum takes about one add to merge, and each column a few to finish.
    const double merges =
        passes * sums + Real(block.cols) * (llvm::Log2_32(kernel_.lanes) -
                                            llvm::Log2_64_Ceil(block.rows));
    const double multiplies = passes * sums * trips;
    Work work{.multiplies = multiplies,
              .adds = merges + (adds_separately_ ? multiplies : 0),
              .shuffles = 2 * merges + operands * pieces,
              .loads = operands * (passes * trips + pieces),
              .others = passes * sums + kLoopInstructions * trips,
              .stalls = core_.loop_cycles};
    work.Add(Write(block));
    Wait(work, core_.accumulate_latency * trips /
                   PartialSums(block.size(), steps, core_));
    return work;
  }

  const ProductProblem& problem_;
  const KernelChoice& kernel_;
  const Target& target_;
  const CoreModel& core_;
  int unit_;
  int64_t lane_bytes_;
  int64_t steps_;
  // The left operand is transposed as the blocks read it.
  bool transposes_;
  bool adds_separately_;
  int64_t steps_per_trip_;

  // The cycles of the pieces if each runs alone, and all of their work.
  double one_by_one_ = 0;
  Work all_;
  double edge_sums_ = 0;
};

}  // namespace

double KernelCycles(const ProductProblem& problem, const KernelChoice& kernel,
                    const Target& target) {
  return Estimator(problem, kernel, target).Cycles();
}

}  // namespace matlower
