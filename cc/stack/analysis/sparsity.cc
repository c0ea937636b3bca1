#include "cc/stack/analysis/sparsity.h"

#include <cstddef>
#include <optional>
#include <utility>

#include "cc/ir/matrix_ops.h"
#include "cc/plan/product.h"
#include "cc/plan/sparse_terms.h"
#include "cc/planner/analysis/known_elements.h"
#include "cc/planner/analysis/local_zeros.h"
#include "cc/stack/analysis/kind.h"
#include "llvm/ADT/STLExtras.h"

namespace matlower::stack {
namespace {

// The code is unrolled along the operand, and loads more for each term.
constexpr size_t kMaxNonzeros = 192;
constexpr double kMaxDensity = 0.55;

std::optional<Sparsity> SparsityOf(MatrixMultiply& call, bool is_lhs,
                                   KnownElements& known) {
  const Elements* elements = known.Of(*(is_lhs ? call.lhs() : call.rhs()));
  if (elements == nullptr) return std::nullopt;
  Sparsity sparsity;
  sparsity.is_lhs = is_lhs;
  for (const llvm::Value* scalar : elements->scalars)
    sparsity.zeros.push_back(IsZero(scalar));
  sparsity.needs_finite =
      call.getType()->isFPOrFPVectorTy() && !call.hasNoNaNs();
  sparsity.doubts_zeros =
      sparsity.needs_finite && !elements->preconditions.empty();
  if (sparsity.Density() > kMaxDensity ||
      sparsity.zeros.size() - sparsity.zeros.count() > kMaxNonzeros)
    return std::nullopt;
  return sparsity;
}

}  // namespace

Sparsities FindSparsities(const Region& region, const Needs& needs,
                          const llvm::DominatorTree& dominators,
                          llvm::ScalarEvolution& evolution) {
  KnownElements known(LocalZeros(&evolution, dominators));
  Sparsities found;
  for (llvm::Instruction* inst : region.instructions) {
    auto* call = llvm::dyn_cast<MatrixMultiply>(inst);
    if (call == nullptr || !needs.live.contains(call) ||
        IsUnrolled(*call, needs.live.at(call)) ||
        !ProductMeaning::Of(*call, /*allow_contract=*/false).has_default_zeros)
      continue;
    for (const bool is_lhs : {true, false}) {
      std::optional<Sparsity> sparsity = SparsityOf(*call, is_lhs, known);
      if (sparsity && (!found.contains(call) ||
                       sparsity->Density() < found.at(call).Density()))
        found[call] = *std::move(sparsity);
    }
  }
  return found;
}

}  // namespace matlower::stack
