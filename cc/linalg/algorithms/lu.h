// The operations on general square systems: LU, solves, inverses and
// determinants. Each tries cofactors or a fast elimination first.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_LU_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_LU_H_

#include <functional>
#include <optional>

#include "cc/linalg/algorithms/cofactors.h"
#include "cc/linalg/algorithms/elimination.h"
#include "cc/linalg/algorithms/fallback.h"
#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

// An operand that is brought into reach only where it is read.
using Operand = std::function<Matrix()>;

// The work on a square A that solves, an inverse and a determinant can share.
struct System {
  // One of these is set, unless A has one row.
  std::optional<Cofactors> cofactors;
  std::optional<Elimination> elimination;
  // Whether the elimination is that of A's transpose.
  bool is_transposed = false;
  Num is_regular;
};

// `solves` says whether a solve will use it.
System PrepareSystem(const Matrix& a, bool solves, bool inverts);

// These give the results of the operations in linalg_ops.h. They read `a` only
// if the system is not regular.
Outcome Solve(const System& system, const Operand& a, const Matrix& b,
              bool exact);
Outcome Invert(const System& system, const Operand& a, Code& code, int64_t n,
               bool exact);
Outcome Determinant(const System& system, const Operand& a, bool exact);

// A solve that shares nothing.
Outcome Solve(const Matrix& a, const Matrix& b, bool exact);

Outcome FactorLu(const Matrix& a);
// `pivots` is a row vector.
Outcome SolveLu(const Matrix& lu, const Matrix& pivots, const Matrix& b,
                bool transposed);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_LU_H_
