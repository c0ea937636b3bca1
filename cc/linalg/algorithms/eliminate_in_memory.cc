// Column elimination that loads the pivot row's element of each column.

#include <cstdint>

#include "cc/linalg/algorithms/column_elimination.h"
#include "cc/linalg/algorithms/system.h"
#include "cc/linalg/code/copy.h"
#include "llvm/ADT/SmallVector.h"

namespace matlower::linalg {
namespace {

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
    result_.is_regular = AllOf(growth_ < MostGrowth(code_));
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
    row_ = Num(code_, builder.CreateBinaryIntrinsic(llvm::Intrinsic::cttz,
                                                    lanes, builder.getTrue()));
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
  // The pivot's row, as an integer.
  Var row_;
  // The sum of each column's size over its pivot's.
  Var growth_;
  ColumnElimination result_;
};

}  // namespace

ColumnElimination EliminateInMemory(const Matrix& a, const Matrix& b,
                                    Goal goal) {
  return Eliminator(a, b, goal).Run();
}

}  // namespace matlower::linalg
