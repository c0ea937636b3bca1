// A fast method's work on a square matrix, from which solves, the inverse and
// the determinant follow.

#ifndef MATLOWER_CC_LINALG_ALGORITHMS_SYSTEM_H_
#define MATLOWER_CC_LINALG_ALGORITHMS_SYSTEM_H_

#include <cstdint>
#include <memory>

#include "cc/linalg/algorithms/determinant.h"
#include "cc/linalg/code/matrix.h"

namespace matlower::linalg {

// What will be asked of a system, besides perhaps its determinant.
struct Uses {
  bool solves = false;
  bool inverts = false;
  // If set, nothing is asked but one solve for these.
  Matrix right_sides;
};

class System {
 public:
  virtual ~System() = default;

  // For plans and remarks.
  virtual const char* Method() const = 0;

  // Whether the method can be trusted with this matrix. The rest means nothing
  // otherwise.
  virtual Num CanInvert() const = 0;
  virtual Num CanSolve() const { return CanInvert(); }

  // `x` comes from NewRightSides.
  virtual void Solve(const Matrix& b, const Matrix& x) const = 0;
  // Room for the inverse, in the form that suits `Invert`.
  virtual Matrix NewInverse() const = 0;
  virtual void Invert(const Matrix& x) const = 0;
  virtual Determinant FindDeterminant() const = 0;
};

// The sum of each column's size over its pivot's stays under this in a regular
// matrix. What is summed into a pivot is seldom much more than its column was.
inline double MostGrowth(const Code& code) {
  return Limits::Power(code.limits().digits * 2 / 3);
}

inline constexpr int64_t kMaxCofactorRows = 4;

// The three methods. Each one's source file describes it.
//
// For two to kMaxCofactorRows rows.
std::unique_ptr<System> ExpandByCofactors(const Matrix& a, const Uses& uses);
// For a lone matrix of at most 64 rows.
std::unique_ptr<System> EliminateByColumns(const Matrix& a, const Uses& uses);
std::unique_ptr<System> EliminateByRows(const Matrix& a, const Uses& uses);

}  // namespace matlower::linalg

#endif  // MATLOWER_CC_LINALG_ALGORITHMS_SYSTEM_H_
