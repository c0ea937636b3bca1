#include "cc/transpose/chains.h"

#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "cc/cost/algebra.h"
#include "cc/ir/erase.h"
#include "cc/ir/front.h"
#include "cc/transpose/folds.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/MatrixBuilder.h"
#include "llvm/Support/FormatVariadic.h"

namespace matlower {
namespace {

// The search is cubic, so longer chains are cut into pieces. This bounds the
// recursion below as well.
constexpr int kMaxProducts = 31;

bool MayReassociate(const llvm::Instruction& product) {
  return !llvm::isa<llvm::FPMathOperator>(product) || product.hasAllowReassoc();
}

class Chain {
 public:
  // Unless `obey_flags`, the chain is only good for asking what could be saved.
  Chain(MatrixMultiply& root, bool obey_flags)
      : root_(root), obey_flags_(obey_flags) {
    AddProduct(root, /*transposed=*/false);
    FindBestSplits();
  }

  // The root, and the products and transposes inside.
  llvm::ArrayRef<llvm::Instruction*> members() const { return members_; }
  double cost() const { return cost_; }
  double best_cost() const { return best_[0].back().cost; }

  absl::Status Rebracket() {
    llvm::IRBuilder<> builder(&root_);
    builder.setFastMathFlags(flags_);
    llvm::Value* result = Build(builder, 0, operands_.size() - 1);
    result->takeName(&root_);
    root_.replaceAllUsesWith(result);
    return EraseLowered(members_);
  }

 private:
  struct Operand {
    llvm::Value* value;
    bool transposed;
    Shape shape;  // After that transpose.
  };
  struct Split {
    double cost = 0;
    size_t last_on_left = 0;
  };

  void AddProduct(MatrixMultiply& product, bool transposed) {
    ++products_;
    members_.push_back(&product);
    cost_ += Multiplications(product.lhs_shape(), product.shape().cols);
    if (llvm::isa<llvm::FPMathOperator>(product)) {
      flags_ &= product.getFastMathFlags();
    }
    std::pair first(product.lhs(), product.lhs_shape());
    std::pair second(product.rhs(), product.rhs_shape());
    if (transposed) std::swap(first, second);
    AddOperand(first.first, first.second, transposed);
    AddOperand(second.first, second.second, transposed);
  }

  void AddOperand(llvm::Value* value, Shape shape, bool transposed) {
    auto* transpose = llvm::dyn_cast<MatrixTranspose>(value);
    if (transpose != nullptr && transpose->shape() == shape &&
        transpose->hasOneUse() &&
        IsInnerProduct(transpose->input(), shape.Transposed())) {
      members_.push_back(transpose);
      AddProduct(*llvm::cast<MatrixMultiply>(transpose->input()), !transposed);
    } else if (IsInnerProduct(value, shape)) {
      AddProduct(*llvm::cast<MatrixMultiply>(value), transposed);
    } else if (shape.IsVector() && IsInnerProduct(value, shape.Transposed())) {
      AddProduct(*llvm::cast<MatrixMultiply>(value), !transposed);
    } else {
      operands_.push_back(
          {value, transposed, transposed ? shape.Transposed() : shape});
    }
  }

  bool IsInnerProduct(const llvm::Value* value, Shape shape) const {
    const auto* product = llvm::dyn_cast<MatrixMultiply>(value);
    return product != nullptr && products_ < kMaxProducts &&
           product->hasOneUse() && product->shape() == shape &&
           product->getParent() == root_.getParent() &&
           (!obey_flags_ ||
            (MayReassociate(root_) && MayReassociate(*product)));
  }

  Shape ShapeOf(size_t first, size_t last) const {
    return {operands_[first].shape.rows, operands_[last].shape.cols};
  }

  void FindBestSplits() {
    const size_t count = operands_.size();
    best_.assign(count, std::vector<Split>(count));
    for (size_t span = 1; span < count; ++span) {
      for (size_t first = 0, last = span; last < count; ++first, ++last) {
        Split& best = best_[first][last];
        best.cost = std::numeric_limits<double>::infinity();
        for (size_t middle = first; middle < last; ++middle) {
          const double cost = best_[first][middle].cost +
                              best_[middle + 1][last].cost +
                              Multiplications(ShapeOf(first, middle),
                                              operands_[last].shape.cols);
          if (cost < best.cost) best = {cost, middle};
        }
      }
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion)
  llvm::Value* Build(llvm::IRBuilderBase& builder, size_t first,
                     size_t last) const {
    if (first == last) {
      const Operand& operand = operands_[first];
      return operand.transposed ? CreateTranspose(builder, operand.value,
                                                  operand.shape.Transposed())
                                : operand.value;
    }
    const size_t middle = best_[first][last].last_on_left;
    llvm::Value* lhs = Build(builder, first, middle);
    llvm::Value* rhs = Build(builder, middle + 1, last);
    const Shape left = ShapeOf(first, middle);
    return llvm::MatrixBuilder(builder).CreateMatrixMultiply(
        lhs, rhs, left.rows, left.cols, operands_[last].shape.cols);
  }

  MatrixMultiply& root_;
  bool obey_flags_;
  int products_ = 0;
  double cost_ = 0;
  llvm::FastMathFlags flags_ = llvm::FastMathFlags::getFast();
  std::vector<llvm::Instruction*> members_;
  std::vector<Operand> operands_;
  // There is one for each run of operands, indexed by its first and last.
  std::vector<std::vector<Split>> best_;
};

// The roots of the chains that have better brackets, outer ones first.
std::vector<MatrixMultiply*> FindWastefulChains(llvm::Function& function,
                                                bool obey_flags) {
  std::vector<MatrixMultiply*> roots;
  llvm::DenseSet<const llvm::Instruction*> taken;
  for (llvm::BasicBlock& block : function) {
    for (llvm::Instruction& inst : llvm::reverse(block)) {
      auto* product = llvm::dyn_cast<MatrixMultiply>(&inst);
      if (product == nullptr || taken.contains(product)) continue;
      const Chain chain(*product, obey_flags);
      taken.insert_range(chain.members());
      if (chain.best_cost() < chain.cost()) roots.push_back(product);
    }
  }
  return roots;
}

}  // namespace

absl::StatusOr<bool> RebracketChains(llvm::Function& function) {
  const std::vector<MatrixMultiply*> roots =
      FindWastefulChains(function, /*obey_flags=*/true);
  for (MatrixMultiply* root : roots) {
    Chain chain(*root, /*obey_flags=*/true);
    kTransposeRemarks.Applied(
        *root, "Rebracketed",
        llvm::formatv("re-bracketed a chain of products: {0:F0} "
                      "multiplications in place of {1:F0}",
                      chain.best_cost(), chain.cost()));
    if (absl::Status status = chain.Rebracket(); !status.ok()) return status;
  }
  return !roots.empty();
}

void ExplainUnbracketedChains(llvm::Function& function) {
  for (MatrixMultiply* root :
       FindWastefulChains(function, /*obey_flags=*/false)) {
    if (!llvm::isa<llvm::FPMathOperator>(root)) continue;
    const Chain chain(*root, /*obey_flags=*/false);
    kTransposeRemarks.Missed(
        *root, "NotRebracketed",
        llvm::formatv("other brackets would take {0:F0} multiplications in "
                      "place of {1:F0}, but round differently; write them, "
                      "or allow it with {2}",
                      chain.best_cost(), chain.cost(),
                      SwitchFor(function, Freedom::kReassociate)));
  }
}

}  // namespace matlower
