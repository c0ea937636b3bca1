// PartialPivLU, inverse() and determinant(). Eigen's closed forms stay for up
// to four rows, and its elimination for a matrix that may be singular.

#ifndef MATLOWER_EIGEN_LU_H_
#define MATLOWER_EIGEN_LU_H_

#include "matlower/eigen/permutations.h"
#include "matlower/eigen/triangular.h"

namespace matlower {
namespace eigen {

template <class X, bool kFits = kIsFixed<X>>
constexpr bool kEliminates = false;
template <class X>
constexpr bool kEliminates<X, true> =
    kRowsOf<X> == kColsOf<X> && kRowsOf<X> > 4 &&
    kFactorizes<ScalarOf<X>, kRowsOf<X>>;

template <class X>
struct Rule<Eigen::Inverse<X>> {
  static constexpr bool kApplies = kEliminates<X>;
  static constexpr bool kIsWorthTaking = true;

  ML_FUSED_ auto Evaluate(const Eigen::Inverse<X>& x) {
    constexpr int kSize = kRowsOf<X>;
    ValueOf<X> matrix = eigen::Evaluate(x.nestedExpression()), inverse;
    const int status =
        matlower_linalg_call(ML_HERE, "inverse", 0, sizeof(ScalarOf<X>),
                             ML_MATRIX_ARG_(matrix, kSize, kSize),
                             ML_MATRIX_ARG_(inverse, kSize, kSize));
    if (__builtin_expect(status != 0, 0)) {
      PlainOf<X> copy;
      Store(copy, matrix);
      InvertAsEigen(copy);
      inverse = Load(copy);
    }
    return inverse;
  }

  template <class M>
  ML_RARE_ static void InvertAsEigen(M& matrix) {
    matrix = matrix.partialPivLu().inverse();
  }
};

// The two versions of Eigen give PartialPivLU different parameters, so it is
// recognised as what partialPivLu() returns.
template <class Lu, class B, class = int>
constexpr bool kTakesLuSolve = false;
template <class Lu, class B>
constexpr bool kTakesLuSolve<
    Lu, B,
    IntIf<__is_same(const Lu,
                    decltype(static_cast<typename Lu::MatrixType*>(nullptr)
                                 ->partialPivLu()))>> =
    kTakesSystem<typename Lu::MatrixType, B>;

template <class Lu, class B>
struct Rule<Eigen::Solve<Lu, B>> {
  static constexpr bool kApplies = kTakesLuSolve<Lu, B>;
  static constexpr bool kIsWorthTaking = true;
  ML_FUSED_ auto Evaluate(const Eigen::Solve<Lu, B>& x) {
    using T = ScalarOf<B>;
    constexpr int kSize = kRowsOf<B>, kSides = kColsOf<B>;
    Rows<kSize> order;
    for (int i = 0; i < kSize; ++i)
      order.Set(x.dec().permutationP().indices().coeff(i), i);
    const Value<T, kSize, kSize> factors = Load(x.dec().matrixLU());
    ValueOf<B> sides =
        GatherRows<T, kSize, kSides>(eigen::Evaluate(x.rhs()), order);
    sides = SolveTriangle<ML_UNIT, T, kSize, kSides>(factors, sides);
    return SolveTriangle<ML_UPPER, T, kSize, kSides>(factors, sides);
  }
};

// Whether each pivot stands clear of the elements of U above it.
template <class T, int kSize>
ML_FUSED_ bool IsClearlyRegular(Value<T, kSize, kSize> factors) {
  using Parts = Lanes<T, kSize, kSize>;
  const auto sizes = Parts::Abs(factors);
  const auto weighted = Parts::template Merge<false, true, false>(
      sizes, Parts::template Merge<false, false, true>(-kDoubtful<T> * sizes));
  return Lanes<T, 1, kSize>::AllExceed(
      Multiply<T, 1, kSize, kSize>(Constant<T, 1, kSize, 1, 1, 1>(), weighted),
      Constant<T, 1, kSize, 0, 0, 0>());
}

}  // namespace eigen
}  // namespace matlower

namespace Eigen {
namespace internal {

template <class X>
struct determinant_impl<X, ML_ONLY_IF_(X::RowsAtCompileTime,
                                       matlower::eigen::kEliminates<X>)> {
  using T = matlower::eigen::ScalarOf<X>;

  ML_INLINE_ static T run(const X& x) {
    using namespace matlower::eigen;
    ValueOf<X> matrix = Evaluate(x);
    T determinant;
    matlower_linalg_call(ML_HERE, "determinant", 0, sizeof(T),
                         ML_MATRIX_ARG_(matrix, kRowsOf<X>, kRowsOf<X>),
                         ML_MATRIX_ARG_(determinant, 1, 1), ML_NOTHING,
                         ML_NOTHING);
    if (__builtin_expect(determinant != 0, 1)) return determinant;
    PlainOf<X> copy;
    Store(copy, matrix);
    return FindAsEigen(copy);
  }

  template <class M>
  ML_RARE_ static T FindAsEigen(const M& matrix) {
    return matrix.partialPivLu().determinant();
  }
};

template <class T, int kOrder, int kSize>
struct partial_lu_impl<
    T, kOrder,
    matlower::eigen::IntIf<(kOrder < matlower::eigen::kDontAlign && kSize > 3 &&
                            matlower::eigen::kFactorizes<T, kSize>)>,
    kSize> {
  using Index = __PTRDIFF_TYPE__;
  // The flag changes nothing, but that it leads to Eigen's own template.
  using Own =
      partial_lu_impl<T, kOrder | matlower::eigen::kDontAlign, int, kSize>;

  // Returns the first column whose pivot is zero, or -1.
  ML_INLINE_ static Index blocked_lu(Index rows, Index cols, T* data,
                                     Index stride, int* exchanges, int& count) {
    using namespace matlower::eigen;
    if (rows == kSize && cols == kSize) {
      constexpr int kLayout = kOrder == kRowMajor ? ML_BY_ROWS : ML_BY_COLUMNS;
      Value<T, kSize, kSize> factors;
      matlower_linalg_call(ML_HERE, "lu", 0, sizeof(T), data, long{kSize},
                           long{kSize}, stride, kLayout,
                           ML_MATRIX_ARG_(factors, kSize, kSize), exchanges,
                           long{kSize}, 1L, 0L, ML_BY_COLUMNS);
      if (__builtin_expect(IsClearlyRegular<T, kSize>(factors), 1)) {
        __builtin_matrix_column_major_store(
            kOrder == kRowMajor ? __builtin_matrix_transpose(factors) : factors,
            data, stride);
        count = 0;
        for (int i = 0; i < kSize; ++i) count += exchanges[i] != i;
        return -1;
      }
    }
    return FactorizeAsEigen(rows, cols, data, stride, exchanges, count);
  }

  ML_RARE_ static Index FactorizeAsEigen(Index rows, Index cols, T* data,
                                         Index stride, int* exchanges,
                                         int& count) {
    return Own::blocked_lu(rows, cols, data, stride, exchanges, count);
  }
};

}  // namespace internal
}  // namespace Eigen

#endif  // MATLOWER_EIGEN_LU_H_
