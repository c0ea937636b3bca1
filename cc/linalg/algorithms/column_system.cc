// A small lone system, solved by elimination with partial pivoting but no
// exchanges: a row that has given a pivot is only masked.
//
// A small matrix is bound by the chain from one pivot to the next. With the
// columns in strips, a maximum across lanes gives the pivot's size, and its
// reciprocal is under way while its row is still being found. That chain is
// half as long as one that moves rows, at the price of arithmetic on the masked
// ones.

#include <cstdint>
#include <memory>
#include <vector>

#include "cc/linalg/algorithms/system.h"
#include "cc/linalg/algorithms/triangular.h"
#include "cc/linalg/code/copy.h"
#include "llvm/ADT/SmallVector.h"

namespace matlower::linalg {
namespace {

// What is to be left of the matrix.
enum class Goal : uint8_t {
  kUpper,
  kBothFactors,
  // By Gauss and Jordan's method, which does it in the rows that LU would mask.
  kInverse,
};

struct ColumnElimination {
  // Row j has column j, and any column of right-hand sides follows those of A.
  Matrix columns;
  // Row vectors: the row that each step took, its pivot and the reciprocal.
  Matrix order;
  Matrix pivots;
  Matrix reciprocals;
  // Whether the order is an odd permutation.
  Num is_odd;
  // Whether all is finite, and no pivot is near rounding noise.
  Num is_regular;
};

class Eliminator {
 public:
  Eliminator(const Matrix& a, const Matrix& b, Goal goal)
      : code_(a.code()),
        n_(a.rows()),
        goal_(goal),
        width_(code_.WidthFor(n_)),
        columns_(code_, {n_ + (b ? 1 : 0), n_}, width_, Home::kMemory),
        strips_(static_cast<int>(columns_.strips())),
        unroll_(UnrollIf(n_ * n_ * strips_ <= 128)),
        sizes_(code_, {n_, width_}, width_, Home::kMemory),
        holes_(Holes()),
        pivot_(code_.Real(0)),
        reciprocal_(code_.Real(0)),
        row_(Num(code_, code_.builder().getInt64(0))),
        taken_(Num(row_)),
        inversions_(Num(row_)),
        growth_(code_.Real(0, width_)) {
    const Home home = RegistersIf(unroll_ == Unroll::kYes);
    result_ = {.columns = columns_,
               .order = Matrix::Row(code_, n_, home),
               .pivots = Matrix::Row(code_, n_, home),
               .reciprocals = Matrix::Row(code_, n_, home)};
    for (int s = 0; s < strips_; ++s) {
      current_.emplace_back(code_.Real(0, width_));
      waiting_.emplace_back(code_.Real(1, width_));
    }
    // The first search starts ahead of the copying.
    const Matrix first(code_, {1, n_}, width_, Home::kRegisters);
    Copy(a.Transposed().Block(0, 0, first.shape()), first);
    for (int s = 0; s < strips_; ++s) current_[s] = first.Strip(0, s * width_);
    Search();
    Load(a);
    if (b) Copy(b.Transposed(), columns_.Block(n_, 0, {1, n_}));
  }

  ColumnElimination Run() && {
    // Passes over memory are bound by their stores, so a long one does two
    // steps.
    const bool pairs = strips_ >= 3;
    const int64_t paired = pairs ? (n_ - 1) / 2 * 2 : 0;
    code_.For(0, paired, unroll_, [&](Index k) { TwoSteps(k); }, 2);
    code_.For(paired, n_ - 1, unroll_, [&](Index k) { OneStep(k); });
    if (goal_ == Goal::kInverse) {
      const Step last = Begin(n_ - 1);
      UpdateAll(0, n_ - 1, {last});
    } else {
      Record(n_ - 1);
    }
    // What is summed into a pivot is seldom much more than its column of A was.
    const double most = Limits::Power(code_.limits().digits * 2 / 3);
    result_.is_regular = AllOf(growth_ < most);
    llvm::IRBuilderBase& builder = code_.builder();
    result_.is_odd = {code_, builder.CreateTrunc(Num(inversions_).value(),
                                                 builder.getInt1Ty())};
    return result_;
  }

 private:
  // Each column gains `factors` times its element in the pivot's row.
  struct Step {
    Index row;
    llvm::SmallVector<Num> factors;
  };

  // Ones, but for a zero in the middle.
  Matrix Holes() const {
    const int64_t half = columns_.padded_cols();
    llvm::SmallVector<llvm::Constant*> ones(
        2 * half, llvm::ConstantFP::get(code_.real(), 1));
    ones[half] = llvm::Constant::getNullValue(code_.real());
    llvm::Value* table = code_.Table(llvm::ConstantArray::get(
        llvm::ArrayType::get(code_.real(), ones.size()), ones));
    return Matrix::At(code_, table, {1, 2 * half}, 2 * half, llvm::Align(4))
        .PaddedTo(width_);
  }

  void Load(const Matrix& a) {
    Copy(a.Transposed(), columns_.Block(0, 0, a.shape()));
    code_.For(0, n_, unroll_, [&](Index j) {
      Num sum = code_.Real(0, width_);
      for (int s = 0; s < strips_; ++s)
        sum = sum + Abs(columns_.Strip(j, s * width_));
      sizes_.SetStrip(j, 0, sum);
    });
  }

  // Finds the pivot of `current_`.
  void Search() {
    llvm::SmallVector<Num> candidates;
    llvm::SmallVector<Num> sizes;
    for (int s = 0; s < strips_; ++s) {
      candidates.push_back(Select(waiting_[s] > 0, current_[s], 0));
      sizes.push_back(Abs(candidates.back()));
    }
    const Num size = MaxOf(sizes);
    pivot_ = Select(MaxOf(candidates) < size, -size, size);
    reciprocal_ = -1 / pivot_;

    // With NaNs no lane may match, and then the last row stands in.
    llvm::IRBuilderBase& builder = code_.builder();
    llvm::Value* lanes = builder.getInt64(uint64_t{1} << (n_ - 1));
    for (int s = 0; s < strips_; ++s) {
      llvm::Value* bits = builder.CreateBitCast(
          (candidates[s] == pivot_).value(), builder.getIntNTy(width_));
      lanes = builder.CreateOr(
          builder.CreateShl(builder.CreateZExt(bits, builder.getInt64Ty()),
                            s * width_),
          lanes);
    }
    llvm::Value* row = builder.CreateBinaryIntrinsic(llvm::Intrinsic::cttz,
                                                     lanes, builder.getTrue());
    llvm::Value* taken = Num(taken_).value();
    llvm::Value* later = builder.CreateUnaryIntrinsic(
        llvm::Intrinsic::ctpop, builder.CreateLShr(taken, row));
    row_ = Num(code_, row);
    inversions_ =
        Num(code_, builder.CreateAdd(Num(inversions_).value(), later));
    taken_ = Num(code_, builder.CreateOr(taken, builder.CreateShl(
                                                    builder.getInt64(1), row)));
  }

  void Record(Index k) {
    growth_ += sizes_.Strip(k, 0) * Abs(reciprocal_);
    result_.order.Set(k, code_.RealOf(Index(code_, Num(row_).value())));
    result_.pivots.Set(k, pivot_);
    result_.reciprocals.Set(k, -reciprocal_);
  }

  // Takes the pivot that was found for column k, and leaves the multipliers
  // there.
  Step Begin(Index k) {
    Step step{.row = {code_, Num(row_).value()}};
    const Index hole = columns_.padded_cols() - step.row;
    for (int s = 0; s < strips_; ++s) {
      const Num others = holes_.Strip(0, hole + s * width_);
      const Num scaled = current_[s] * reciprocal_;
      waiting_[s] = Min(waiting_[s], others);
      const Num changes = (goal_ == Goal::kInverse ? others : waiting_[s]) > 0;
      step.factors.push_back(Select(changes, scaled, 0));
      // For an inverse, this is what becomes of a column of the identity.
      columns_.SetStrip(k, s * width_,
                        Select(changes, scaled,
                               goal_ == Goal::kInverse ? 1 : Num(current_[s])));
    }
    Record(k);
    return step;
  }

  // Applies one step or two to column j. `link` is the first one's factor in
  // the second's row.
  llvm::SmallVector<Num> Update(Index j, llvm::ArrayRef<Step> steps,
                                Num link = 0) {
    llvm::SmallVector<Num, 2> elements;
    for (const Step& step : steps) {
      const Num element(
          code_, columns_(j, step.row).As(code_, code_.StripType(width_)));
      elements.push_back(elements.empty() ? element
                                          : element + link * elements.front());
    }
    llvm::SmallVector<Num> strips;
    for (int s = 0; s < strips_; ++s) {
      Num strip = columns_.Strip(j, s * width_);
      for (const auto [step, element] : llvm::zip_equal(steps, elements))
        strip = strip + step.factors[s] * element;
      columns_.SetStrip(j, s * width_, strips.emplace_back(strip));
    }
    return strips;
  }

  void UpdateAll(Index begin, Index end, llvm::ArrayRef<Step> steps,
                 Num link = 0) {
    code_.For(begin, end, unroll_, [&](Index j) { Update(j, steps, link); });
  }

  // The next search comes before the rest of the update, since the CPU can't
  // look far enough ahead to overlap the two by itself.
  Step BeginAndSearch(Index k) {
    Step step = Begin(k);
    for (auto [next, strip] : llvm::zip_equal(current_, Update(k + 1, step)))
      next = strip;
    Search();
    code_.Pin(reciprocal_);
    code_.Pin(row_);
    return step;
  }

  void OneStep(Index k) {
    const Step step = BeginAndSearch(k);
    UpdateAll(k + 2, columns_.rows(), step);
    if (goal_ == Goal::kInverse) UpdateAll(0, k, step);
  }

  void TwoSteps(Index k) {
    const Step first = BeginAndSearch(k);
    Update(k + 2, first);
    const Step second = BeginAndSearch(k + 1);
    const Num link = columns_(k, second.row);
    UpdateAll(k + 3, columns_.rows(), {first, second}, link);
    if (goal_ != Goal::kInverse) return;
    UpdateAll(0, k, {first, second}, link);
    Update(k, second);
  }

  Code& code_;
  int64_t n_;
  Goal goal_;
  int width_;
  Matrix columns_;
  int strips_;
  Unroll unroll_;
  // For each column of A, a strip whose sum is the column's 1-norm.
  Matrix sizes_;
  Matrix holes_;
  // The column to be eliminated next, and ones for the rows that have given no
  // pivot.
  llvm::SmallVector<Var> current_;
  llvm::SmallVector<Var> waiting_;
  Var pivot_;
  // This is negated, as the multipliers are.
  Var reciprocal_;
  // These three are integers: the pivot's row, a bit for each row that has
  // given a pivot, and how many pairs of those are out of order.
  Var row_;
  Var taken_;
  Var inversions_;
  // The sum of each column's size over its pivot's.
  Var growth_;
  ColumnElimination result_;
};

class ColumnSystem : public System {
 public:
  ColumnSystem(const Matrix& a, const Uses& uses)
      : code_(a.code()),
        n_(a.rows()),
        // An inverse or a determinant is as well had from the transpose.
        is_transposed_(!a.is_transposed() && !uses.solves),
        is_augmented_(uses.right_sides && uses.right_sides.cols() == 1),
        goal_(uses.solves ? (is_augmented_ ? Goal::kUpper : Goal::kBothFactors)
                          : (uses.inverts ? Goal::kInverse : Goal::kUpper)),
        result_(Eliminator(is_transposed_ ? a.Transposed() : a,
                           is_augmented_ ? uses.right_sides : Matrix(), goal_)
                    .Run()) {}

  Num CanInvert() const override { return result_.is_regular; }

  void Solve(const Matrix& b, const Matrix& x) const override {
    const Matrix all = InOrder(result_.columns.Transposed());
    const Matrix factors = all.Block(0, 0, {n_, n_});
    if (is_augmented_) {
      Copy(all.Block(0, n_, b.shape()), x);
    } else {
      const Matrix rows(code_, b.shape(), x.width(), Home::kMemory);
      Copy(b, rows);
      Copy(InOrder(rows), x);
      const auto multiplier = [&](Index i, Index j) { return -factors(i, j); };
      SolveLower(Matrix::Computed(code_, factors.shape(), 1, multiplier)
                     .Reading({factors}),
                 {}, x);
    }
    SolveUpper(factors, {result_.reciprocals}, x);
  }

  Matrix NewInverse() const override {
    if (goal_ != Goal::kInverse) return NewRightSides(code_, {n_, n_});
    const Matrix x(code_, {n_, n_}, result_.columns.width(), Home::kMemory);
    return is_transposed_ ? x : x.Transposed();
  }

  void Invert(const Matrix& x) const override {
    if (goal_ != Goal::kInverse)
      return Solve(Matrix::Identity(code_, x.shape(), x.width()), x);
    // Both the rows and the columns have to be put in order.
    const Matrix columns = is_transposed_ ? x : x.Transposed();
    const Matrix gathered = InOrder(result_.columns.Transposed()).Transposed();
    const Matrix scales =
        Matrix::Row(code_, n_, Home::kRegisters, columns.width());
    Copy(result_.reciprocals, scales);
    code_.For(0, n_, UnrollIf(result_.order.needs_unrolling()), [&](Index j) {
      const Index column = code_.IndexOf(result_.order(j));
      Copy(gathered.Block(j, 0, {1, n_}).Reading({scales}),
           columns.Block(column, 0, {1, n_}), Part::kAll,
           [&](Index, Index row, Num strip) -> Num {
             return strip * scales.Strip(0, row);
           });
    });
  }

  Determinant FindDeterminant() const override {
    return MultiplyPivots(result_.pivots, result_.is_odd, code_.Truth(false));
  }

 private:
  // The rows of `matrix`, which is in memory, in the order of the pivots.
  Matrix InOrder(const Matrix& matrix) const {
    std::vector<Index> rows(n_);
    for (int64_t k = 0; k < n_; ++k) rows[k] = code_.IndexOf(result_.order(k));
    const auto strip = [=, this](Index row, Index col) {
      return matrix.Strip(row.is_known() ? rows[row.offset()]
                                         : code_.IndexOf(result_.order(row)),
                          col);
    };
    return Matrix::Computed(code_, matrix.shape(), matrix.width(), strip)
        .Reading({result_.order});
  }

  Code& code_;
  int64_t n_;
  bool is_transposed_;
  bool is_augmented_;
  Goal goal_;
  ColumnElimination result_;
};

}  // namespace

std::unique_ptr<System> EliminateByColumns(const Matrix& a, const Uses& uses) {
  return std::make_unique<ColumnSystem>(a, uses);
}

}  // namespace matlower::linalg
