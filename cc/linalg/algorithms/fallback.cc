#include "cc/linalg/algorithms/fallback.h"

#include "cc/linalg/code/copy.h"
#include "llvm/ADT/STLExtras.h"

namespace matlower::linalg {

Num WithFallback(Num is_regular, llvm::ArrayRef<Matrix> results,
                 Code::Block fast, llvm::function_ref<Outcome()> careful) {
  Code& code = *is_regular.code();
  Var status(code.Real(0));
  if (!code.is_group()) {
    const auto fall_back = [&] {
      const Outcome outcome = careful();
      for (const auto [from, to] : llvm::zip_equal(outcome.results, results))
        Copy(from, to);
      status = outcome.status;
    };
    code.If(!is_regular, Odds::kRare, fall_back, fast);
    return status;
  }
  if (fast) fast();
  code.If(code.Any(!is_regular), Odds::kRare, [&] {
    const Outcome outcome = careful();
    for (const auto [from, to] : llvm::zip_equal(outcome.results, results)) {
      const bool turns = to.is_transposed();
      const Matrix rows = turns ? to.Transposed() : to;
      Copy(turns ? from.Transposed() : from, rows, Part::kAll,
           [&](Index row, Index col, Num element) {
             return Select(is_regular, rows(row, col), element);
           });
    }
    status = Select(is_regular, 0, outcome.status);
  });
  return status;
}

}  // namespace matlower::linalg
