#include "cc/linalg/algorithms/scaling.h"

#include "cc/linalg/code/copy.h"

namespace matlower::linalg {

Num ScaleFor(Num size) {
  const double lowest = size.code()->limits().smallest_normal();
  return PowerOfTwoBelow(Min(Max(size, lowest), 1 / lowest));
}

Num Normalize(const Matrix& matrix) {
  Code& code = matrix.code();
  const int width = matrix.width();
  const Unroll unroll = UnrollIf(matrix.needs_unrolling());
  Var total(code.Real(0, width));
  code.For(0, matrix.rows(), unroll, [&](Index row) {
    Var sum(code.Real(0, width));
    code.For(
        0, matrix.cols(),
        UnrollIf(matrix.needs_unrolling() || matrix.strips() <= 16),
        [&](Index col) { sum += Abs(matrix.Strip(row, col)); }, width);
    total += sum;
  });
  const Num scale = ScaleFor(SumOf(total));
  const Num factor = ReciprocalOfPower(scale);
  Update(matrix,
         [&](Index, Index, Num strip) -> Num { return strip * factor; });
  return scale;
}

Num Sum(Num zero, Index begin, Index end, Unroll unroll,
        llvm::function_ref<Product(Index)> term) {
  Code& code = *zero.code();
  const Index count = end - begin;
  Var even(zero);
  Var odd(zero);
  const int ways = count.is_known() && count.offset() <= 3 ? 1 : 2;
  code.ForSpans(begin, end, 1, ways, unroll, [&](Index i, int terms) {
    even += term(i);
    if (terms == 2) odd += term(i + 1);
  });
  return even + odd;
}

}  // namespace matlower::linalg
