#include "cc/plan/cost_model.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

// A core with two vector multipliers and two load ports: close enough to Zen,
// recent Intel and Neoverse to rank blocks.
constexpr double kMultipliesPerCycle = 2;
constexpr double kLoadsPerCycle = 2;
constexpr double kInstructionsPerCycle = 4;
constexpr double kAccumulateLatency = 4.5;
constexpr double kLoopInstructions = 2;
constexpr double kCyclesPerBlock = 8;
// Loads never hide completely: with one for each multiply, a block measures at
// about three quarters of the peak.
constexpr double kLoadPenalty = 0.3;
// What the address registers can keep track of, and what is worth the code.
constexpr int64_t kMaxStridedCols = 8;
constexpr int64_t kMaxCols = 16;

// Whether the product needs a register before it is added to its sum.
bool MultipliesSeparately(const Product& product, const Target& target) {
  return product.inner == InnerStep::kMultiplyAdd ||
         product.inner == InnerStep::kPmaddwd ||
         (product.inner == InnerStep::kFusedMultiplyAdd && !target.fma);
}

double BlockCycles(Shape block, int lanes, const Product& product,
                   const Target& target) {
  if (block.size() == 0) return 0;
  const auto vectors =
      static_cast<double>(llvm::divideCeilSigned(block.rows, lanes));
  const auto cols = static_cast<double>(block.cols);
  double passes = vectors;
  if (target.double_pumped) {
    const int64_t tail = block.rows % lanes;
    passes = 2 * vectors - (tail != 0 && 2 * tail <= lanes ? 1 : 0);
  }
  const double arithmetic =
      vectors * cols * (MultipliesSeparately(product, target) ? 2 : 1);
  const double loads = passes + cols;
  const double per_step = std::max(
      {kAccumulateLatency, passes * cols / kMultipliesPerCycle,
       loads / kLoadsPerCycle,
       (arithmetic + loads + kLoopInstructions) / kInstructionsPerCycle});
  const auto steps =
      static_cast<double>(llvm::divideCeilSigned(product.depth, product.group));
  return steps * (per_step + kLoadPenalty * loads) + kCyclesPerBlock;
}

double BlockedCycles(Shape result, Shape block, int lanes,
                     const Product& product, const Target& target) {
  double cycles = 0;
  for (const auto [rows, row_blocks] :
       {std::pair{block.rows, result.rows / block.rows},
        std::pair{result.rows % block.rows, int64_t{1}}}) {
    for (const auto [cols, col_blocks] :
         {std::pair{block.cols, result.cols / block.cols},
          std::pair{result.cols % block.cols, int64_t{1}}}) {
      cycles += static_cast<double>(row_blocks * col_blocks) *
                BlockCycles({rows, cols}, lanes, product, target);
    }
  }
  return cycles;
}

}  // namespace

Shape BestProductBlock(Shape result, int lanes, const Product& product,
                       const Target& target) {
  const int64_t spare = MultipliesSeparately(product, target) ? 1 : 0;
  const int64_t max_cols =
      std::min(result.cols,
               product.rhs_has_run_time_stride ? kMaxStridedCols : kMaxCols);
  Shape best{std::min<int64_t>(lanes, result.rows), 1};
  double best_cycles = std::numeric_limits<double>::infinity();
  for (int64_t vectors = 1;
       (vectors - 1) * lanes < result.rows && vectors < target.vector_registers;
       ++vectors) {
    for (int64_t cols = 1; cols <= max_cols; ++cols) {
      // The left operand's vectors stay loaded only if several columns use
      // them.
      const int64_t operands = 1 + (cols > 1 ? vectors : 1);
      if (vectors * cols + operands + spare > target.vector_registers) break;
      const Shape block{std::min(vectors * lanes, result.rows), cols};
      const double cycles =
          BlockedCycles(result, block, lanes, product, target);
      if (cycles < best_cycles) {
        best = block;
        best_cycles = cycles;
      }
    }
  }
  return best;
}

double ProductCycles(Shape result, int lanes, const Product& product,
                     const Target& target) {
  return BlockedCycles(result, BestProductBlock(result, lanes, product, target),
                       lanes, product, target);
}

double CopyCycles(Shape result, int lanes, const Target& target) {
  // A column's last rows are stored in pieces.
  const int64_t stores =
      result.rows / lanes * (target.double_pumped ? 2 : 1) +
      llvm::popcount(static_cast<uint64_t>(result.rows % lanes));
  return static_cast<double>(stores * result.cols);
}

double TransposeCycles(Shape result, int lanes, const Target& target) {
  // A register takes a load for each 128 bits, and about two shuffles.
  const double per_register =
      1 + std::max(1, target.vector_bits / 128) / kLoadsPerCycle;
  return std::max(
      CopyCycles(result, lanes, target),
      (target.double_pumped ? 1.5 : 1) * per_register *
          static_cast<double>(llvm::divideCeilSigned(result.rows, lanes) *
                              result.cols));
}

}  // namespace matlower
