#include "cc/cost/sparse_product.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "cc/cost/work.h"
#include "cc/plan/registers.h"
#include "cc/plan/sparse_terms.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallBitVector.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/MathExtras.h"

namespace matlower {
namespace {

constexpr int64_t kMaxVectors = 4;
// Every term is code of its own, and takes time to compile and to decode.
constexpr double kMaxUnrolledTerms = 400;
constexpr double kPenaltyPerUnrolledTerm = 0.0004;
constexpr double kPenaltyForTooMany = 1000;
// Merging the sums of the test for infinities, and branching on them, takes
// this long.
constexpr double kCyclesPerTest = 5;

// Whether the coefficients are all 1 or all -1, so that they take no multiply.
bool IsUnit(const SparseOperand& sparse, const Lanes& coefficients) {
  namespace pattern = llvm::PatternMatch;
  llvm::Value* first =
      coefficients.front() ? sparse.At(*coefficients.front()) : nullptr;
  return first != nullptr &&
         (pattern::match(first, pattern::m_One()) ||
          pattern::match(first, pattern::m_AllOnes()) ||
          pattern::match(first, pattern::m_FPOne()) ||
          pattern::match(first, pattern::m_SpecificFP(-1))) &&
         llvm::all_of(coefficients, [&](const std::optional<Coord>& at) {
           return at && sparse.At(*at) == first;
         });
}

// The terms of a column of a sparse right operand, or of a register's rows of a
// left one.
struct Line {
  double terms = 0;
  double units = 0;
  // Elements that are not constant.
  double scalars = 0;
  // The k that they read of the other operand.
  llvm::SmallBitVector straight;
  llvm::SmallBitVector diagonal;
};

Line LineOf(const SparseOperand& sparse, const Lanes& lanes, int64_t depth) {
  Line line{.straight = llvm::SmallBitVector(depth),
            .diagonal = llvm::SmallBitVector(depth)};
  for (const Term& term : TermsOf(sparse, lanes)) {
    ++line.terms;
    line.units += IsUnit(sparse, term.coefficients) ? 1 : 0;
    (term.is_diagonal ? line.diagonal : line.straight).set(term.k);
    line.scalars += static_cast<double>(
        llvm::count_if(term.coefficients, [&](const std::optional<Coord>& at) {
          return at && !llvm::isa_and_nonnull<llvm::Constant>(sparse.At(*at));
        }));
  }
  return line;
}

Line Merge(llvm::ArrayRef<Line> lines) {
  Line all;
  for (const Line& line : lines) {
    all.terms += line.terms;
    all.units += line.units;
    all.scalars += line.scalars;
    all.straight |= line.straight;
    all.diagonal |= line.diagonal;
  }
  return all;
}

// The blocks along the sparse operand are unrolled. Those along the other are a
// loop.
class Search {
 public:
  Search(const ProductProblem& problem, const SparseOperand& sparse,
         const Target& target, KernelVisitor visit)
      : problem_(problem),
        visit_(visit),
        sparse_(sparse),
        target_(target),
        core_(target.core),
        depth_(problem.depth),
        on_left_(sparse.role == Role::kLhs),
        unit_(UnitLanes(problem.lanes, target)),
        multiplies_separately_(problem.MultipliesSeparately(target)) {}

  void Run() {
    TryWidth(problem_.lanes);
    if (core_.splits_instructions && unit_ != problem_.lanes) TryWidth(unit_);
  }

 private:
  void TryWidth(int lanes) {
    const Shape result = problem_.result;
    lines_.clear();
    for (const Lanes& line :
         BlockLanes(on_left_ ? Shape{result.rows, 1} : Shape{1, result.cols},
                    {.lanes = lanes}))
      lines_.push_back(LineOf(sparse_, line, depth_));
    const int64_t all_vectors = llvm::divideCeilSigned(result.rows, lanes);
    const int64_t free = target_.vector_registers - 2;
    for (int64_t vectors = 1; vectors <= all_vectors; ++vectors) {
      // A block of whole columns is worth more vectors: it can work in place.
      if (vectors > kMaxVectors && vectors < all_vectors) continue;
      const int64_t max_cols = std::min(
          result.cols, std::max<int64_t>(free / vectors - 1, vectors <= free));
      for (int64_t cols = 1; cols <= max_cols; ++cols) {
        const Shape block{std::min(vectors * lanes, result.rows), cols};
        Try({Schedule::kLoop, block, lanes, /*packs_lhs=*/false});
        if (!on_left_ && problem_.lhs_is_strided)
          Try({Schedule::kLoop, block, lanes, /*packs_lhs=*/true});
      }
    }
  }

  void Try(KernelChoice kernel) {
    const Shape result = problem_.result;
    const int64_t total = on_left_ ? result.cols : result.rows;
    const int64_t size = on_left_ ? kernel.block.cols : kernel.block.rows;
    const auto per_block = static_cast<size_t>(
        on_left_ ? llvm::divideCeilSigned(kernel.block.rows, kernel.lanes)
                 : kernel.block.cols);
    double code = 0;
    for (size_t first = 0; first < lines_.size(); first += per_block) {
      const auto lines =
          llvm::ArrayRef(lines_).slice(first).take_front(per_block);
      const Line all = Merge(lines);
      const auto count = static_cast<int64_t>(lines.size());
      const int64_t rows_left =
          result.rows - static_cast<int64_t>(first) * kernel.lanes;
      for (const auto [extent, trips] : {std::pair{size, total / size},
                                         std::pair{total % size, int64_t{1}}}) {
        if (extent == 0) continue;
        const Shape block =
            on_left_ ? Shape{std::min(kernel.block.rows, rows_left), extent}
                     : Shape{extent, count};
        kernel.cycles +=
            static_cast<double>(trips) * BlockCycles(kernel, block, all, count);
        code += (all.terms + static_cast<double>(count)) *
                (on_left_ ? static_cast<double>(extent)
                          : Ceil(extent, kernel.lanes));
      }
      if (on_left_)
        kernel.cycles +=
            Work{.shuffles = all.scalars}.Cycles(core_) + core_.loop_cycles;
    }
    if (kernel.packs_lhs)
      kernel.cycles +=
          TransposeCycles({result.rows, depth_}, problem_.lanes, target_);
    kernel.cycles *= code > kMaxUnrolledTerms
                         ? kPenaltyForTooMany * code
                         : 1 + kPenaltyPerUnrolledTerm * code;
    kernel.cycles += CopyBackCycles(problem_, kernel.block, target_);
    kernel.cycles += TestCycles();
    visit_(kernel);
  }

  // `all` is the block's `count` lines together.
  double BlockCycles(const KernelChoice& kernel, Shape block, const Line& all,
                     int64_t count) const {
    const auto cols = static_cast<double>(block.cols);
    const double passes = Ceil(block.rows, unit_);
    const auto straight = static_cast<int64_t>(all.straight.count());
    // How many operations one of the lines' terms is.
    const double each = passes * cols / static_cast<double>(count);
    Work work;
    double broadcasts = all.terms - all.units;
    if (on_left_) {
      broadcasts = cols * static_cast<double>(straight);
      work.loads = each * static_cast<double>(all.diagonal.count());
      if (RegisterCount(block, {.lanes = kernel.lanes}) + 2 +
              static_cast<int64_t>(all.terms - all.units) >
          target_.vector_registers)
        work.loads += (all.terms - all.units) * each / cols;
    } else if (problem_.lhs_is_strided && !kernel.packs_lhs) {
      const int side = SideOf(problem_.lanes, target_);
      work = ReadTransposing({block.rows, std::min(depth_, straight * side)},
                             kernel.lanes, problem_.lanes, target_);
    } else {
      work.loads = passes * static_cast<double>(straight);
    }
    work.loads += broadcasts;
    if (target_.isa == Isa::kSse2 && on_left_) work.shuffles += broadcasts;
    if (core_.splits_instructions &&
        std::min<int64_t>(block.rows, kernel.lanes) > unit_)
      work.extra_moves += kMovesPerSplitBroadcast * broadcasts;
    work.multiplies = each * (all.terms - all.units);
    work.adds = each * (multiplies_separately_ ? all.terms : all.units);
    work.stores = Stores(block.rows, unit_, target_) * cols;
    work.others = passes * cols + kLoopInstructions;
    work.latency = work.Unhidden(
        core_.accumulate_latency * all.terms / static_cast<double>(count),
        core_);
    return work.Cycles(core_);
  }

  double TestCycles() const {
    if (!sparse_.needs_finite) return 0;
    const Shape result = problem_.result;
    double vectors =
        on_left_ ? Ceil(depth_, unit_) * static_cast<double>(result.cols)
                 : Ceil(result.rows, unit_) * static_cast<double>(depth_);
    if (sparse_.preconditions.whole_matrix) {
      vectors += Ceil(sparse_.shape.rows, unit_) *
                 static_cast<double>(sparse_.shape.cols);
    }
    return Work{.adds = vectors, .loads = vectors}.Cycles(core_) +
           kCyclesPerTest;
  }

  const ProductProblem& problem_;
  KernelVisitor visit_;
  const SparseOperand& sparse_;
  const Target& target_;
  const CoreModel& core_;
  int64_t depth_;
  bool on_left_;
  int unit_;
  bool multiplies_separately_;
  std::vector<Line> lines_;
};

}  // namespace

void ForEachKernel(const ProductProblem& problem, const SparseOperand& sparse,
                   const Target& target, KernelVisitor visit) {
  Search(problem, sparse, target, visit).Run();
}

KernelChoice BestKernel(const ProductProblem& problem,
                        const SparseOperand& sparse, const Target& target) {
  return Fastest([&](KernelVisitor visit) {
    ForEachKernel(problem, sparse, target, visit);
  });
}

double BuildingCycles(const SparseOperand& sparse, int lanes,
                      const Target& target) {
  const auto stores = llvm::count_if(
      sparse.scalars, std::not_fn(llvm::IsaPred<llvm::Constant>));
  // A small left operand is built in the very registers that either kernel
  // needs.
  if (stores == 0 ||
      (sparse.role == Role::kLhs && FitsRegisters(sparse.shape, lanes, target)))
    return 0;
  return CopyCycles(sparse.shape, lanes, target) +
         static_cast<double>(stores) / target.core.stores_per_cycle +
         (sparse.role == Role::kLhs ? target.core.forwarding_stall_cycles : 0);
}

}  // namespace matlower
