// HouseholderQR and its least-squares solve.

#ifndef MATLOWER_EIGEN_QR_H_
#define MATLOWER_EIGEN_QR_H_

#include "matlower/eigen/triangular.h"

namespace matlower {
namespace eigen {

struct HouseholderQr {
  template <class M, class Weights, class... Unused>
  ML_INLINE_ static void run(M& matrix, Weights& weights, Unused...) {
    ValueOf<M> factors = Load(matrix);
    ValueOf<Weights> tau;
    matlower_linalg_call(ML_HERE, "qr", 0, sizeof(ScalarOf<M>),
                         ML_MATRIX_ARG_(factors, kRowsOf<M>, kColsOf<M>),
                         ML_NOTHING, ML_NOTHING,
                         ML_MATRIX_ARG_(factors, kRowsOf<M>, kColsOf<M>),
                         ML_MATRIX_ARG_(tau, kRowsOf<Weights>, 1));
    Store(matrix, factors);
    Store(weights, tau);
  }
};

template <class M, class B, bool kFits = kAreAlike<M, B>>
constexpr bool kTakesLeastSquares = false;
template <class M, class B>
constexpr bool kTakesLeastSquares<M, B, true> =
    kFactorizes<ScalarOf<M>, kRowsOf<M>, kColsOf<M>> &&
    kRowsOf<M> >= kColsOf<M> && kRowsOf<M> == kRowsOf<B> &&
    kColsOf<B> <= kMaxFactorSize;

template <class M, class B>
struct Rule<Eigen::Solve<Eigen::HouseholderQR<M>, B>> {
  static constexpr bool kApplies = kTakesLeastSquares<M, B>;
  static constexpr bool kIsWorthTaking = true;
  ML_FUSED_ auto Evaluate(const Eigen::Solve<Eigen::HouseholderQR<M>, B>& x) {
    using T = ScalarOf<M>;
    constexpr int kRows = kRowsOf<M>, kCols = kColsOf<M>, kSides = kColsOf<B>;
    const M& factors = x.dec().matrixQR();
    Plain<T, kRows, kCols> reflectors;
    Store(reflectors,
          Lanes<T, kRows, kCols>::template Merge<true, false, false>(
              Load(factors), Constant<T, kRows, kCols, 0, 1, 0>()));
    ValueOf<B> sides = eigen::Evaluate(x.rhs());
    for (int k = 0; k < kCols; ++k) {
      const Value<T, kRows, 1> vector = Load(reflectors.col(k));
      const auto shares = Multiply<T, 1, kRows, kSides>(
          __builtin_matrix_transpose(vector), sides);
      sides = sides - Multiply<T, kRows, 1, kSides>(
                          x.dec().hCoeffs().coeff(k) * vector, shares);
    }
    Plain<T, kRows, kSides> reflected;
    Store(reflected, sides);
    return SolveTriangle<ML_UPPER, T, kCols, kSides>(
        Load(factors.template topRows<kCols>()),
        Load(reflected.template topRows<kCols>()));
  }
};

}  // namespace eigen
}  // namespace matlower

namespace Eigen {
namespace internal {

// Naming the element keeps these ahead of Eigen's specialisations for LAPACKE.
#define ML_TAKE_QR_(T)                                                    \
  template <int kRows, int kCols, int kStorage, class Weights>            \
  struct householder_qr_inplace_blocked<                                  \
      Matrix<T, kRows, kCols, kStorage, kRows,                            \
             ML_ONLY_IF_(kCols,                                           \
                         matlower::eigen::kFactorizes<T, kRows, kCols>)>, \
      Weights, T, true> : matlower::eigen::HouseholderQr {}
ML_TAKE_QR_(float);
ML_TAKE_QR_(double);
#undef ML_TAKE_QR_

}  // namespace internal
}  // namespace Eigen

#endif  // MATLOWER_EIGEN_QR_H_
