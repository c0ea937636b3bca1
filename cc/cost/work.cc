#include "cc/cost/work.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <numeric>

#include "cc/plan/registers.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

int64_t WidthFor(int64_t rows) {
  return static_cast<int64_t>(llvm::PowerOf2Ceil(rows));
}

int PiecesOf(int64_t rows) {
  return llvm::popcount(static_cast<uint64_t>(rows));
}

// The share of the accesses of that many `bytes` that straddle two cache lines,
// if the first of them starts on one.
double Straddling(int64_t bytes, int64_t stride_bytes) {
  const int64_t aligned_to = std::gcd(stride_bytes, kLineBytes);
  return static_cast<double>(std::max<int64_t>(0, bytes - aligned_to)) /
         kLineBytes;
}

// A register's `rows`, for each of that many columns, through a shuffle
// network.
Work ReadSquares(int64_t rows, int64_t cols, int used, int lanes,
                 const Target& target, int64_t stride_bytes) {
  const int square = SideOf(lanes, target);
  const int64_t width = WidthFor(rows);
  const double passes = Ceil(rows, UnitLanes(lanes, target));
  const double per_join = target.core.splits_instructions ? 2 : 1;
  Work work;
  for (int64_t side = std::min<int64_t>(
           width, width == used ? TransposedSideOf(lanes, target) : square);
       cols > 0; cols %= side, side /= 2) {
    const auto real_side = static_cast<double>(side);
    const double straddling =
        Straddling(side * LaneBytes(lanes, target), stride_bytes);
    const auto joins = static_cast<double>(std::max<int64_t>(0, rows - side));
    const int64_t networks = cols / side;
    work.Add({.shuffles =
                  passes * real_side * llvm::Log2_64(side) + per_join * joins,
              .loads = static_cast<double>(rows) * (1 + straddling)},
             static_cast<double>(networks));
  }
  return work;
}

}  // namespace

void Work::Add(const Work& other, double times) {
  for (double Work::* count :
       {&Work::multiplies, &Work::adds, &Work::shuffles, &Work::loads,
        &Work::stores, &Work::others, &Work::extra_moves, &Work::l2_lines,
        &Work::latency, &Work::stalls})
    this->*count += times * other.*count;
}

double Work::Cycles(const CoreModel& core) const {
  std::array bounds{
      latency,
      multiplies / core.multiplies_per_cycle,
      (multiplies + adds + shuffles) / core.vector_operations_per_cycle,
      loads / core.loads_per_cycle,
      stores / core.stores_per_cycle,
      l2_lines * core.l2_line_cycles};
  std::ranges::partial_sort(bounds, bounds.begin() + 2, std::greater());
  const double contended =
      bounds[0] == 0
          ? 0
          : bounds[0] + core.contention * bounds[1] * bounds[1] / bounds[0];
  return std::max(contended, Instructions() / core.instructions_per_cycle) +
         core.move_cycles * (loads + stores + shuffles + extra_moves) +
         core.store_cycles * stores + stalls;
}

double Work::Unhidden(double chain, const CoreModel& core) const {
  return chain * std::min(1.0, Instructions() / core.instructions_in_flight);
}

double Ceil(int64_t count, int64_t unit) {
  return static_cast<double>(llvm::divideCeilSigned(count, unit));
}

void ForEachSize(int64_t total, int64_t most,
                 llvm::function_ref<void(int64_t, int64_t)> visit) {
  if (total >= most) visit(most, total / most);
  if (total % most != 0) visit(total % most, 1);
}

int UnitLanes(int lanes, const Target& target) {
  return target.core.double_pumped ? std::max(1, lanes / 2) : lanes;
}

int64_t LaneBytes(int lanes, const Target& target) {
  return std::max(64, target.vector_bits) / 8 / lanes;
}

double Stores(int64_t rows, int unit, const Target& target) {
  const int pieces = PiecesOf(rows % unit);
  const int64_t whole = rows / unit;
  return static_cast<double>(
      whole + (target.HasMasksAndPermutes() && pieces > 2 ? 1 : pieces));
}

int SideOf(int lanes, const Target& target) {
  return std::max(1, lanes * 128 / std::max(128, target.vector_bits));
}

int TransposedSideOf(int lanes, const Target& target) {
  return SideOf(lanes, target) *
         (TransposesDoubleSquares(8 * LaneBytes(lanes, target), target) ? 2
                                                                        : 1);
}

Work ReadColumns(Shape shape, int lanes, const Target& target,
                 int64_t stride_bytes, bool may_overrun) {
  Work work;
  ForEachSize(
      shape.rows, UnitLanes(lanes, target), [&](int64_t rows, int64_t count) {
        const double pieces = may_overrun ? 1 : Stores(rows, lanes, target);
        const double straddling =
            Straddling(WidthFor(rows) * LaneBytes(lanes, target), stride_bytes);
        work.Add({.shuffles = pieces - 1, .loads = pieces + straddling},
                 static_cast<double>(count * shape.cols));
      });
  return work;
}

Work ReadTransposing(Shape shape, int used, int lanes, const Target& target,
                     int64_t stride_bytes, int64_t cols_at_once) {
  const bool is_dense = stride_bytes == 0 ||
                        stride_bytes == shape.cols * LaneBytes(lanes, target);
  Work work;
  ForEachSize(shape.rows, used, [&](int64_t rows, int64_t count) {
    if (target.HasMasksAndPermutes() && is_dense && 2 * rows > lanes &&
        shape.cols <= kMaxPermuted) {
      const double sources = Ceil(rows * shape.cols, lanes);
      return work.Add({.shuffles = static_cast<double>(shape.cols) *
                                   std::max(1.0, sources - 1),
                       .loads = sources},
                      static_cast<double>(count));
    }
    ForEachSize(shape.cols, cols_at_once, [&](int64_t cols, int64_t times) {
      work.Add(ReadSquares(rows, cols, used, lanes, target, stride_bytes),
               static_cast<double>(count * times));
    });
  });
  return work;
}

Work WriteColumns(Shape shape, int lanes, const Target& target,
                  int64_t stride_bytes, bool is_contiguous) {
  const int unit = UnitLanes(lanes, target);
  const auto cols = static_cast<double>(shape.cols);
  const double whole = Ceil(shape.rows, unit);
  // Padding may land on the next column, if that is about to be stored.
  const double exact_cols = stride_bytes == 0 ? 0 : is_contiguous ? 1 : cols;
  const double pieces = exact_cols * (Stores(shape.rows, unit, target) - whole);
  return {.shuffles = pieces,
          .stores = whole * cols + pieces,
          .stalls = is_contiguous ? 0
                                  : target.core.split_store_cycles * cols *
                                        Straddling(kLineBytes, stride_bytes)};
}

double CopyCycles(Shape result, int lanes, const Target& target) {
  return Stores(result.rows, UnitLanes(lanes, target), target) *
         static_cast<double>(result.cols) / target.core.stores_per_cycle;
}

double TransposeCycles(Shape result, int lanes, const Target& target) {
  if (result.size() == 0) return 0;
  const CoreModel& core = target.core;
  const Shape source = result.Transposed();
  const double whole = Ceil(result.size(), lanes);
  // Closing the gaps between columns takes a second round of permutes.
  const bool has_gaps = !llvm::isPowerOf2_64(result.rows);
  if (target.HasMasksAndPermutes() && FitsRegisters(result, lanes, target) &&
      FitsRegisters(source, lanes, target)) {
    const double sources =
        Ceil(std::min<int64_t>(result.rows, lanes),
             SingleBlock(source, lanes, target).columns_per_register);
    const auto registers = static_cast<double>(
        RegisterCount(result, SingleBlock(result, lanes, target)));
    return Work{.shuffles = registers * std::max(1.0, sources - 1) +
                            (has_gaps ? whole : 0),
                .stores = whole}
        .Cycles(core);
  }
  if (target.HasMasksAndPermutes() && result.rows <= kMaxPermuted &&
      2 * WidthFor(result.rows) <= lanes) {
    const auto rows = static_cast<double>(result.rows);
    return Work{
        .shuffles = whole * std::max(1.0, rows - 1) * (has_gaps ? 4 : 1),
        .loads = rows * Ceil(result.cols, lanes),
        .stores = whole}
        .Cycles(core);
  }
  // The source is a slot, whose columns are padded.
  const int64_t lane_bytes = LaneBytes(lanes, target);
  Work work = ReadTransposing(
      result, lanes, lanes, target,
      lane_bytes * std::min<int64_t>(WidthFor(source.rows),
                                     llvm::alignTo(source.rows, lanes)),
      TransposedSideOf(lanes, target));
  ForEachSize(
      result.rows, result.rows < 2 * int64_t{lanes} ? result.rows : lanes,
      [&](int64_t rows, int64_t count) {
        work.Add(WriteColumns({rows, result.cols}, lanes, target,
                              result.rows * lane_bytes, rows == result.rows),
                 static_cast<double>(count));
      });
  if (3 * result.size() * lane_bytes > core.l1_bytes)
    work.l2_lines =
        static_cast<double>(2 * result.size() * lane_bytes) / kLineBytes;
  return work.Cycles(core) + core.loop_cycles;
}

}  // namespace matlower
