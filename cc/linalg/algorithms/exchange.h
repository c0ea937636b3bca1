// Exchanges of rows that depend on the data.
//
// A lone matrix in memory computes their addresses. Elsewhere each item of a
// group, or each register, has to blend.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_EXCHANGE_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_EXCHANGE_H_

#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

// Exchanges row `row` with row `other`, a whole number in [`least`, rows).
void ExchangeRows(const Matrix& matrix, Index row, Num other, Index least);

// Exchanges two rows, of the columns from `begin` up to `end`, by address.
void ExchangeRows(const Matrix& matrix, Index row, Index other, Index begin,
                  Index end);

// Sorts the row vector `keys`, and the rows of each of `others` with it.
void SortRows(const Matrix& keys, bool descending,
              llvm::ArrayRef<Matrix> others);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_EXCHANGE_H_
