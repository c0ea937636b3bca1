// Solves with a triangular view, on which the other solvers build too.

#ifndef MATLOWER_EIGEN_TRIANGULAR_H_
#define MATLOWER_EIGEN_TRIANGULAR_H_

#include "matlower/eigen/expressions.h"

namespace matlower {
namespace eigen {

template <int kOptions, class T, int kSize, int kSides>
ML_FUSED_ Value<T, kSize, kSides> SolveTriangle(Value<T, kSize, kSize> triangle,
                                                Value<T, kSize, kSides> sides) {
  matlower_linalg_call(ML_HERE, "triangular_solve", kOptions, sizeof(T),
                       ML_MATRIX_ARG_(triangle, kSize, kSize),
                       ML_MATRIX_ARG_(sides, kSize, kSides),
                       ML_MATRIX_ARG_(sides, kSize, kSides));
  return sides;
}

// Whether a system with the square matrix `A` is ours.
template <class A, class B, bool kFits = kConform<A, B>>
constexpr bool kTakesSystem = false;
template <class A, class B>
constexpr bool kTakesSystem<A, B, true> =
    kRowsOf<A> == kColsOf<A> && kFactorizes<ScalarOf<A>, kRowsOf<A>> &&
    kColsOf<B> <= kMaxFactorSize;

// Eigen unrolls the solve for a short vector, and that is as fast.
template <class A, class B, bool kFits = kTakesSystem<A, B>>
constexpr bool kTakesTriangle = false;
template <class A, class B>
constexpr bool kTakesTriangle<A, B, true> = kColsOf<B> > 1 || kRowsOf<B> > 8;

struct TriangleTraits {
  enum { Unrolling = kTag, RhsVectors = kTag };
};

}  // namespace eigen
}  // namespace matlower

namespace Eigen {
namespace internal {

template <class A, class B>
class trsolve_traits<A, B,
                     ML_ONLY_IF_(matlower::eigen::kOnTheLeft,
                                 matlower::eigen::kTakesTriangle<A, B>)>
    : public matlower::eigen::TriangleTraits {};

template <class A, class B>
class trsolve_traits<A, B,
                     ML_ONLY_IF_(
                         matlower::eigen::kOnTheRight,
                         matlower::eigen::kTakesTriangle<A, Transpose<B>>)>
    : public matlower::eigen::TriangleTraits {};

template <class A, class B, int kSide, int kMode>
struct triangular_solver_selector<A, B, kSide, kMode, matlower::eigen::kTag,
                                  matlower::eigen::kTag> {
  ML_INLINE_ static void run(const A& a, B& b) {
    using namespace matlower::eigen;
    constexpr int kOptions =
        (kMode & kUpper ? ML_UPPER : 0) | (kMode & kUnitDiag ? ML_UNIT : 0);
    if constexpr (kSide == kOnTheLeft) {
      Store(b, SolveTriangle<kOptions, ScalarOf<A>, kRowsOf<A>, kColsOf<B>>(
                   Evaluate(a), Load(b)));
    } else {
      Store(b, __builtin_matrix_transpose(
                   SolveTriangle<kOptions | ML_TRANSPOSED, ScalarOf<A>,
                                 kRowsOf<A>, kRowsOf<B>>(
                       Evaluate(a), __builtin_matrix_transpose(Load(b)))));
    }
  }
};

}  // namespace internal
}  // namespace Eigen

#endif  // MATLOWER_EIGEN_TRIANGULAR_H_
