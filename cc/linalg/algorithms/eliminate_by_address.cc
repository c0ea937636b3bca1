// Elimination of a lone matrix in memory, whose rows are exchanged for real.
//
// A small matrix is one panel. A larger one goes by Crout's order: a narrow
// panel is brought up to date and eliminated, and then the rows of U beside it
// are solved for. Nearly all of that is products in registers.

#include <algorithm>
#include <cstdint>

#include "cc/linalg/algorithms/elimination.h"
#include "cc/linalg/algorithms/exchange.h"
#include "cc/linalg/algorithms/tile.h"
#include "cc/linalg/algorithms/triangular.h"
#include "llvm/Support/MathExtras.h"

namespace matlower::linalg {
namespace {

// A row that may hold the pivot. Each lane has a contest of its own, and only
// that of the pivot's column matters.
struct Candidate {
  Num size;
  // Integers of the elements' size.
  Num row;
};

// Of equals, the earlier one wins.
Candidate Larger(const Candidate& earlier, const Candidate& later) {
  return {Max(later.size, earlier.size),
          Select(later.size > earlier.size, later.row, earlier.row)};
}

Candidate Largest(llvm::ArrayRef<Candidate> candidates) {
  if (candidates.size() == 1) return candidates.front();
  const size_t half = (candidates.size() + 1) / 2;
  const Candidate earlier = Largest(candidates.take_front(half));
  return Larger(earlier, Largest(candidates.drop_front(half)));
}

class Eliminator {
 public:
  explicit Eliminator(const Elimination& elimination)
      : elimination_(elimination),
        work_(elimination.work),
        code_(work_.code()),
        width_(work_.width()) {}

  void Run() {
    const int64_t steps = elimination_.steps;
    const int64_t size = steps * work_.rows() * work_.strips();
    if (size <= 400) {
      unroll_ = Unroll::kYes;
      return EliminatePanel(0, static_cast<int>(steps),
                            static_cast<int>(work_.strips()));
    }
    const int panel = std::max(4, width_);
    const int64_t edge = steps / panel * panel;
    code_.For(
        0, edge, unroll_, [&](Index first) { Advance(first, panel); }, panel);
    if (edge != steps) Advance(edge, static_cast<int>(steps - edge));
  }

 private:
  // Does `steps` steps from `first` on.
  void Advance(Index first, int steps) {
    const int strips = llvm::divideCeilSigned(steps, width_);
    const int most_rows = std::min(8, (code_.registers() - 1) / strips - 1);
    code_.If(code_.Less(0, first), Odds::kEven, [&] {
      code_.ForSpans(first, work_.rows(), 1, most_rows, unroll_,
                     [&](Index row, int rows) {
                       Tile tile(work_, row, first, {rows, strips});
                       tile.Subtract(work_, work_, 0, first, unroll_);
                       tile.Store(work_);
                     });
    });
    EliminatePanel(first, steps, strips);
    const int most_strips = std::max(1, (code_.registers() - 1) / (steps + 1));
    code_.ForSpans(first + strips * width_, work_.padded_cols(), width_,
                   most_strips, unroll_, [&](Index col, int count) {
                     Tile tile(work_, first, col, {steps, count});
                     SolveTile(work_, {elimination_.reciprocals}, work_, tile,
                               unroll_);
                   });
  }

  // The row from `begin` on with the largest element in lane `lane` of what
  // `visit` gives for it.
  Index Search(Index begin, int lane, llvm::function_ref<Num(Index)> visit) {
    llvm::IRBuilderBase& builder = code_.builder();
    llvm::Type* type = code_.StripType(width_)->getWithNewType(
        builder.getIntNTy(code_.real()->getScalarSizeInBits()));
    const auto numbers = [&](Index row) {
      llvm::Value* number =
          builder.CreateTrunc(row.Emit(code_), type->getScalarType());
      return Num(code_, Num(code_, number).As(code_, type));
    };
    const auto largest_of = [&](Index row, int count, Index origin) {
      llvm::SmallVector<Candidate> candidates;
      for (int r = 0; r < count; ++r)
        candidates.push_back({Abs(visit(row + r)), numbers(origin + r)});
      return Largest(candidates);
    };
    Num winner;
    if (unroll_ == Unroll::kYes) {
      const int count = static_cast<int>(work_.rows() - begin.offset());
      winner = largest_of(begin, count, begin).row;
    } else {
      Var size(code_.Real(0, width_));
      Var row(numbers(begin));
      code_.ForSpans(
          begin, work_.rows(), 1, 2, Unroll::kNo, [&](Index at, int count) {
            Candidate later = largest_of(at, count, 0);
            later.row = Num(code_, builder.CreateAdd(later.row.value(),
                                                     numbers(at).value()));
            const Candidate best = Larger({size, row}, later);
            size = best.size;
            row = best.row;
          });
      winner = row;
    }
    llvm::Value* index =
        builder.CreateZExt(Lane(winner, lane).value(), builder.getInt64Ty());
    if (auto* known = llvm::dyn_cast<llvm::ConstantInt>(index))
      return known->getSExtValue();
    return {code_, index};
  }

  void EliminatePanel(Index first, int steps, int strips) {
    const Index end = first + strips * width_;
    Index pivot_row =
        Search(first, 0, [&](Index i) { return work_.Strip(i, first); });
    for (int step = 0; step < steps; ++step) {
      const Index k = first + step;
      const Index begin = first + (step & -width_);
      const Index next = first + ((step + 1) & -width_);
      const Num reciprocal = 1 / work_(pivot_row, k);
      llvm::SmallVector<Num> multiples;
      for (int j = step & -width_; j < strips * width_; j += width_) {
        const Index col = first + j;
        const Num taken = work_.Strip(pivot_row, col);
        const Num is_right = code_.ColumnsFrom(col, width_, k + 1);
        const Num scaled = Select(is_right, taken, 0) * reciprocal;
        work_.SetStrip(pivot_row, col, work_.Strip(k, col));
        work_.SetStrip(k, col, Select(is_right, scaled, taken));
        if (!is_right.Is(0)) multiples.push_back(scaled);
      }
      const auto update = [&](Index i) {
        const Num factor = work_(i, k);
        Num leading;
        for (const auto [s, multiple] : llvm::enumerate(multiples)) {
          const Index col = next + static_cast<int64_t>(s) * width_;
          const Num strip = work_.Strip(i, col) - multiple * factor;
          work_.SetStrip(i, col, strip);
          if (s == 0) leading = strip;
        }
        return leading;
      };
      const Index taken_row = pivot_row;
      const bool is_blocked = strips < work_.strips();
      if (elimination_.keeps_lower || is_blocked) {
        // Whole rows are shorter code than two ranges of unknown length.
        ExchangeRows(work_, k, taken_row, 0, begin);
        ExchangeRows(work_, k, taken_row, end, work_.padded_cols());
      }
      if (step + 1 < steps) {
        pivot_row = Search(k + 1, (step + 1) % width_, update);
      } else if (!multiples.empty()) {
        code_.For(k + 1, work_.rows(), unroll_, [&](Index i) { update(i); });
      }
      elimination_.rows.Set(k, code_.RealOf(taken_row));
      elimination_.reciprocals.Set(k, reciprocal);
    }
  }

  const Elimination& elimination_;
  const Matrix& work_;
  Code& code_;
  int width_;
  Unroll unroll_ = Unroll::kNo;
};

}  // namespace

void EliminateByAddress(const Elimination& elimination) {
  Eliminator(elimination).Run();
}

}  // namespace matlower::linalg
