// Column elimination in straight code. A permute takes the pivot row's element
// from each column, so no step waits for a scalar or for a store.

#include <cstdint>

#include "cc/linalg/algorithms/column_elimination.h"
#include "cc/linalg/algorithms/system.h"
#include "cc/linalg/code/copy.h"
#include "cc/linalg/code/permute.h"

namespace matlower::linalg {
namespace {

using Strips = llvm::SmallVector<Num, 2>;

// The low bits of a candidate for the pivot name its lane. Above those may be
// its rank, which is highest for the first row after LAPACK's exchanges.
constexpr int kLaneBits = 0x0F;
constexpr int kRankBits = 0xF0;
constexpr int kRankShift = 4;
constexpr int RankOf(int row) { return (kLaneBits - row) << kRankShift; }

class Eliminator {
 public:
  Eliminator(const Matrix& a, const Matrix& b, Goal goal)
      : code_(a.code()),
        n_(static_cast<int>(a.rows())),
        goal_(goal),
        width_(code_.WidthFor(n_)),
        least_(code_.limits().safe_root()),
        columns_(code_, {n_ + (b ? 1 : 0), n_}, width_, Home::kRegisters),
        result_{.columns = {code_, columns_.shape(), width_, Home::kMemory},
                .order = Matrix::Row(code_, n_, Home::kRegisters),
                .pivots = Matrix::Row(code_, n_, Home::kRegisters),
                .reciprocals = Matrix::Row(code_, n_, Home::kRegisters),
                .is_regular = code_.Truth(true, width_),
                .lanes = {code_, {n_, width_}, width_, Home::kRegisters},
                .held = columns_,
                .exchanges = Matrix::Row(code_, n_, Home::kRegisters)} {
    Copy(a.Transposed(), columns_.Block(0, 0, a.shape()));
    if (b) Copy(b.Transposed(), columns_.Block(n_, 0, {1, n_}));
    for (int first = 0; first < n_; first += width_) {
      llvm::SmallVector<int> numbers;
      for (int row = first; row < first + width_; ++row)
        numbers.push_back(RankOf(row) + row);
      numbers_.push_back(NumberedStrip(code_, numbers));
      // A constant mask would become a slow expanding move.
      const Num is_padding = code_.ColumnsFrom(first, width_, n_);
      is_waiting_.push_back(is_padding.Is(0)
                                ? !is_padding
                                : Fenced(Select(is_padding, 0, 1)) > 0);
    }
  }

  ColumnElimination Run() && {
    llvm::SmallVector<Num> sizes;
    for (int j = 0; j < n_; ++j) {
      Num size = code_.Real(0, width_);
      for (const Num& strip : HeldColumn(result_, j)) size = size + Abs(strip);
      sizes.push_back(size);
    }
    // The floor makes a column that could overflow count as growth.
    Num growth = code_.Real(0, width_);
    Num largest = code_.Real(0, width_);
    for (int k = 0; k < n_; ++k) {
      const Num reciprocal = Abs(Step(k));
      growth = growth + sizes[k] * Max(reciprocal, least_);
      largest = Max(reciprocal, largest);
    }
    // Or LLVM would put the right-hand side's chain after the check.
    if (columns_.rows() > n_) {
      for (const Num& strip : HeldColumn(result_, n_)) code_.Pin(strip);
    }
    result_.is_regular =
        AllOf(result_.is_regular & (growth < MostGrowth(code_)) &
              (largest < 1 / least_));
    return result_;
  }

 private:
  // Each row's claim to give the pivot of `column`.
  Strips Keys(int k, const Strips& column) const {
    const int mask =
        goal_ == Goal::kLapackFactors ? kRankBits | kLaneBits : kLaneBits;
    Strips keys;
    for (const auto [s, strip] : llvm::enumerate(column)) {
      // The last row need not wait for its element.
      const Num key =
          k + 1 == n_ ? numbers_[s] : WithBitsOf(Abs(strip), numbers_[s], mask);
      keys.push_back(Select(is_waiting_[s], key, 0));
    }
    return keys;
  }

  // The row in place k takes the place of the pivot's.
  void Exchange(int k, Num lane, const Strips& column, Num pivot) {
    result_.exchanges.Set(
        k, code_.RealOf(kLaneBits - FirstLaneNumber(lane, kRankShift)));
    const Num first =
        NumberedStrip(code_, llvm::SmallVector<int>(width_, RankOf(k)));
    for (const auto [s, strip] : llvm::enumerate(column)) {
      numbers_[s] =
          Select(numbers_[s] >= first, WithBitsOf(numbers_[s], lane, kRankBits),
                 numbers_[s]);
      // The bits that a float's key has lost may be more than rounding noise.
      if (!code_.is_double())
        result_.is_regular =
            result_.is_regular & !(is_waiting_[s] & (Abs(strip) > Abs(pivot)));
    }
  }

  // Returns the pivot's reciprocal, in every lane.
  Num Step(int k) {
    const Strips column = HeldColumn(result_, k);
    const Strips keys = Keys(k, column);
    const Num lane = MaxInAllLanes(keys);
    // The divisions overlap the search. Zeros are kept out of them, as a
    // program may trap on that.
    Strips reciprocals;
    for (const Num& strip : column)
      reciprocals.push_back(
          Fenced(1 / CopySign(Max(Abs(strip), least_), strip)));
    const Num reciprocal = Permute(reciprocals, lane);
    const Num pivot = Permute(column, lane);
    result_.lanes.SetStrip(k, 0, lane);
    result_.order.Set(k, code_.RealOf(FirstLaneNumber(lane)));
    result_.pivots.Set(k, Lane(pivot, 0));
    result_.reciprocals.Set(k, Lane(reciprocal, 0));
    if (goal_ == Goal::kLapackFactors) Exchange(k, lane, column, pivot);

    Strips factors;
    for (const auto [s, strip] : llvm::enumerate(column)) {
      const Num is_other = keys[s] < lane;
      is_waiting_[s] = is_waiting_[s] & is_other;
      const Num changes = goal_ == Goal::kInverse ? is_other : is_waiting_[s];
      factors.push_back(Select(changes, -strip * reciprocal, 0));
      // For an inverse, this is what becomes of a column of the identity.
      columns_.SetStrip(k, s * width_,
                        goal_ == Goal::kUpper
                            ? strip
                            : Select(changes, factors.back(),
                                     goal_ == Goal::kInverse ? 1 : strip));
    }
    const auto update = [&](int64_t j) {
      const Strips other = HeldColumn(result_, j);
      const Num element = Permute(other, lane);
      for (const auto [s, strip] : llvm::enumerate(other))
        columns_.SetStrip(j, s * width_, strip + factors[s] * element);
    };
    for (int64_t j = k + 1; j < columns_.rows() && k + 1 < n_; ++j) update(j);
    for (int64_t j = 0; j < k && goal_ == Goal::kInverse; ++j) update(j);
    return reciprocal;
  }

  Code& code_;
  int n_;
  Goal goal_;
  int width_;
  // A pivot must be larger than this.
  double least_;
  Matrix columns_;
  ColumnElimination result_;
  // For each strip, the rows that have given no pivot, and their low bits.
  Strips is_waiting_;
  Strips numbers_;
};

}  // namespace

Strips HeldColumn(const ColumnElimination& elimination, Index j) {
  const Matrix& held = elimination.held;
  Strips strips;
  for (int64_t row = 0; row < held.cols(); row += held.width())
    strips.push_back(held.Strip(j, row));
  return strips;
}

Matrix HeldInOrder(const ColumnElimination& elimination) {
  Code& code = elimination.held.code();
  const int64_t n = elimination.held.cols();
  const int width = elimination.held.width();
  const Matrix order = Matrix::Row(code, n, Home::kRegisters, width);
  for (int64_t k = 0; k < n; ++k) {
    const int64_t first = k / width * width;
    order.SetStrip(
        0, first,
        Select(code.ColumnIs(first, width, k), elimination.lanes.Strip(k, 0),
               order.Strip(0, first)));
  }
  const auto strip = [=](Index j, Index first) {
    return Permute(HeldColumn(elimination, j), order.Strip(0, first));
  };
  return Matrix::Computed(code, {n, n}, width, strip).Reading({order});
}

ColumnElimination EliminateInRegisters(const Matrix& a, const Matrix& b,
                                       Goal goal) {
  return Eliminator(a, b, goal).Run();
}

}  // namespace matlower::linalg
