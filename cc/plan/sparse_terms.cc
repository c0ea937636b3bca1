#include "cc/plan/sparse_terms.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/Constants.h"

namespace matlower {
namespace {

std::vector<Term> TermsOfColumn(const SparseOperand& rhs, const Lanes& lanes) {
  std::vector<Term> terms;
  for (Coord at{0, lanes.front()->col}; at.row < rhs.shape.rows; ++at.row) {
    if (!IsZero(rhs.At(at)))
      terms.push_back({.k = at.row, .coefficients = Lanes(lanes.size(), at)});
  }
  return terms;
}

// Covers the elements in a register's rows of the left operand, greedily.
class RowCover {
 public:
  RowCover(const SparseOperand& lhs, const Lanes& lanes) : lhs_(lhs) {
    for (const std::optional<Coord>& lane : lanes)
      next_.push_back(lane ? FirstFrom({lane->row, 0}) : std::nullopt);
  }

  std::vector<Term> Terms(bool with_diagonals) && {
    std::vector<Term> terms;
    while (std::optional<Term> term = NextTerm(with_diagonals)) {
      for (const auto [lane, at] : llvm::enumerate(term->coefficients)) {
        if (at) next_[lane] = FirstFrom({at->row, at->col + 1});
      }
      terms.push_back(*std::move(term));
    }
    return terms;
  }

 private:
  std::optional<Coord> FirstFrom(Coord at) const {
    while (at.col < lhs_.shape.cols && IsZero(lhs_.At(at))) ++at.col;
    return at.col < lhs_.shape.cols ? std::optional(at) : std::nullopt;
  }

  // The term for the earliest k, or the earliest diagonal if that serves more.
  std::optional<Term> NextTerm(bool with_diagonals) const {
    std::optional<Term> column = Earliest(/*is_diagonal=*/false);
    if (!column || !with_diagonals) return column;
    std::optional<Term> diagonal = Earliest(/*is_diagonal=*/true);
    const auto idle = [](const Term& term) {
      return llvm::count(term.coefficients, std::nullopt);
    };
    return diagonal && idle(*diagonal) < idle(*column) ? diagonal : column;
  }

  std::optional<Term> Earliest(bool is_diagonal) const {
    std::optional<Term> term;
    for (const auto [lane, at] : llvm::enumerate(next_)) {
      if (!at) continue;
      const int64_t k =
          at->col - (is_diagonal ? static_cast<int64_t>(lane) : 0);
      if (k < 0 || (term && term->k < k)) continue;
      if (!term || k < term->k) term = {k, is_diagonal, Lanes(next_.size())};
      term->coefficients[lane] = at;
    }
    return term;
  }

  const SparseOperand& lhs_;
  // Each lane's first element that no term has yet.
  Lanes next_;
};

}  // namespace

bool IsZero(const llvm::Value* scalar) {
  const auto* constant = llvm::dyn_cast_or_null<llvm::Constant>(scalar);
  return constant != nullptr && constant->isZeroValue();
}

std::vector<Term> TermsOf(const SparseOperand& sparse, const Lanes& lanes) {
  if (sparse.role == Role::kRhs) return TermsOfColumn(sparse, lanes);
  std::vector<Term> terms = RowCover(sparse, lanes).Terms(false);
  if (!sparse.may_use_diagonals) return terms;
  std::vector<Term> mixed = RowCover(sparse, lanes).Terms(true);
  return mixed.size() < terms.size() ? mixed : terms;
}

}  // namespace matlower
