// The functions that are computed in place. Each is so short that a call, which
// spills every vector register, would cost as much again, or else its vector
// form in the libraries is slower than NumPy's.
//
// A formula does the same arithmetic in every lane and at every width.

#ifndef MATLOWER_CC_MATH_FORMULAS_H_
#define MATLOWER_CC_MATH_FORMULAS_H_

#include <optional>

#include "cc/ir/math_ops.h"
#include "cc/math/term.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

namespace matlower::math {

struct Formulas {
  // There is one for each function that was asked for.
  llvm::SmallVector<Term, 3> results;
  // The lanes whose results are wrong, and must come from the C library. They
  // have extreme operands, such as an angle of 1e300.
  std::optional<Term> is_beyond;
};

bool HasFormula(MathFunction function, const Target& target);

// Whether the C library's tables are quicker than the formula on one number.
bool IsForVectorsOnly(MathFunction function);

// Whether `function` is sin, cos or tan, which share nearly all their work.
bool IsCircular(MathFunction function);

// `functions` is one that has a formula, or several circular ones.
Formulas EmitFormulas(llvm::ArrayRef<MathFunction> functions,
                      llvm::ArrayRef<Term> operands);

}  // namespace matlower::math

#endif  // MATLOWER_CC_MATH_FORMULAS_H_
