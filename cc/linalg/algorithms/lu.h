// The operations on general matrices that elimination serves. Each tries a fast
// method, and turns to the careful LU where that can't be trusted.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_LU_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_LU_H_

#include <functional>
#include <memory>

#include "cc/linalg/algorithms/fallback.h"
#include "cc/linalg/algorithms/system.h"
#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

// An operand that is brought into reach only where it is read.
using Operand = std::function<Matrix()>;

// By the method that suits its size. It is null for a matrix of one element.
std::unique_ptr<System> PrepareSystem(const Matrix& a, const Uses& uses);

// These give the results of the operations in linalg_ops.h. They read `a` only
// for the careful LU. `x` is room for the result, if the caller has some: from
// NewRightSides, or for an inverse beyond cofactors, memory that lies as A
// does.
Outcome Solve(const System* system, const Operand& a, const Matrix& b,
              bool exact, Matrix x);
Outcome Invert(const System* system, const Operand& a, bool exact, Matrix x);
Outcome FindDeterminant(const System* system, const Operand& a, bool exact);

Outcome FactorLu(const Matrix& a);
// `pivots` is a row vector.
Outcome SolveLu(const Matrix& lu, const Matrix& pivots, const Matrix& b,
                bool transposed);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_LU_H_
