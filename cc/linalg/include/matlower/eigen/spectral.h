// SelfAdjointEigenSolver and JacobiSVD. Each hook is a first step of Eigen's
// iteration that does all the work, so Eigen still scales the matrix, handles
// the options and sets the state.

#ifndef MATLOWER_EIGEN_SPECTRAL_H_
#define MATLOWER_EIGEN_SPECTRAL_H_

#include "matlower/eigen/expressions.h"

namespace matlower {
namespace eigen {

// A diagonal matrix is a tridiagonal one too. `Own` is Eigen's reduction.
template <class Own>
struct Diagonalization {
  // Of the other arguments, the last says whether the vectors are wanted.
  template <class M, class Values, class Beside, class... Others>
  static void run(M& matrix, Values& diagonal, Beside& beside,
                  Others&... others) {
    constexpr int kSize = kRowsOf<M>;
    ValueOf<M> given = Load(matrix), vectors;
    Value<ScalarOf<M>, kSize, 1> values;
    int status;
    if (((void)0, ..., others)) {
      status = matlower_linalg_call(ML_HERE, "eigh", 0, sizeof(ScalarOf<M>),
                                    ML_MATRIX_ARG_(given, kSize, kSize),
                                    ML_MATRIX_ARG_(values, kSize, 1),
                                    ML_MATRIX_ARG_(vectors, kSize, kSize));
      if (status == 0) Store(matrix, vectors);
    } else {
      status =
          matlower_linalg_call(ML_HERE, "eigh", 0, sizeof(ScalarOf<M>),
                               ML_MATRIX_ARG_(given, kSize, kSize),
                               ML_MATRIX_ARG_(values, kSize, 1), ML_NOTHING);
    }
    if (__builtin_expect(status != 0, 0))
      return Own::run(matrix, diagonal, beside, others...);
    Store(diagonal, values);
    beside.setZero();
  }
};

template <class Sizes>
bool SpreadWidely(const Sizes& sizes) {
  return !(sizes.minCoeff() * 1024 > sizes.maxCoeff());
}

// Whether the rows or the columns differ widely in size. Jacobi's method then
// finds the small singular values to more digits than ours does. `work` is the
// matrix itself, or a triangular factor that keeps the sizes of its shorter
// side.
template <int kRows, int kCols, class Work>
bool IsGraded(const Work& work) {
  const Work sizes = work.cwiseAbs();
  return (kRows <= kCols && SpreadWidely(sizes.rowwise().sum().eval())) ||
         (kCols <= kRows && SpreadWidely(sizes.colwise().sum().eval()));
}

// `vectors` is square or tall, and its first columns go with the values.
template <class Vectors, class T, int kSize>
ML_FUSED_ void Rotate(Vectors& vectors, Value<T, kSize, kSize> rotation) {
  auto first = vectors.template leftCols<kSize>();
  Store(first,
        Multiply<T, kRowsOf<Vectors>, kSize, kSize>(Load(first), rotation));
}

}  // namespace eigen
}  // namespace matlower

namespace Eigen {
namespace internal {

template <class T, int kSize, int kStorage>
struct tridiagonalization_inplace_selector<
    Matrix<T, kSize, kSize, kStorage, kSize, kSize>,
    ML_ONLY_IF_(kSize, kSize != 3 && matlower::eigen::kFactorizes<T, kSize>),
    false>
    : matlower::eigen::Diagonalization<tridiagonalization_inplace_selector<
          Matrix<T, kSize, kSize, kStorage, kSize, kSize>,
          matlower::eigen::kDynamic, false>> {};

// Eigen has a specialisation for three rows, than which this must be more
// specialised.
template <class T, int kStorage>
struct tridiagonalization_inplace_selector<
    Matrix<T, 3, 3, kStorage, 3, ML_ONLY_IF_(3, matlower::eigen::kIsReal<T>)>,
    3, false>
    : matlower::eigen::Diagonalization<tridiagonalization_inplace_selector<
          Matrix<T, 3, 3, kStorage, 3, 3>, matlower::eigen::kDynamic, false>> {
};

// Eigen calls this before it rotates rows p and q, and goes on only if it
// returns true.
template <class T, int kRows, int kCols, int kStorage, int kOptions>
struct svd_precondition_2x2_block_to_be_real<
    Matrix<T, kRows, kCols, kStorage, kRows,
           ML_ONLY_IF_(kCols, matlower::eigen::kFactorizes<T, kRows, kCols>)>,
    kOptions, false> {
  template <class Work, class Svd>
  static bool run(Work& work, Svd& svd, __PTRDIFF_TYPE__ p, __PTRDIFF_TYPE__ q,
                  T& largest) {
    return p != 1 || q != 0 || !Diagonalize(work, svd, largest);
  }

  template <class Work, class Svd>
  ML_RARE_ static bool Diagonalize(Work& work, Svd& svd, T& largest) {
    using namespace matlower::eigen;
    constexpr int kSize = kRowsOf<Work>;
    if (IsGraded<kRows, kCols>(work)) return false;
    ValueOf<Work> given = Load(work), u, vt;
    Value<T, kSize, 1> values;
    if (svd.computeU() || svd.computeV()) {
      if (matlower_linalg_call(
              ML_HERE, "svd", 0, sizeof(T), ML_MATRIX_ARG_(given, kSize, kSize),
              ML_MATRIX_ARG_(u, kSize, kSize), ML_MATRIX_ARG_(values, kSize, 1),
              ML_MATRIX_ARG_(vt, kSize, kSize)) != 0)
        return false;
      if (svd.computeU())
        Rotate<decltype(svd.m_matrixU), T, kSize>(svd.m_matrixU, u);
      if (svd.computeV())
        Rotate<decltype(svd.m_matrixV), T, kSize>(
            svd.m_matrixV, __builtin_matrix_transpose(vt));
    } else if (matlower_linalg_call(
                   ML_HERE, "svd", 0, sizeof(T),
                   ML_MATRIX_ARG_(given, kSize, kSize), ML_NOTHING,
                   ML_MATRIX_ARG_(values, kSize, 1), ML_NOTHING) != 0) {
      return false;
    }
    work.setZero();
    for (int i = 0; i < kSize; ++i) work.coeffRef(i, i) = values[i][0];
    largest = values[0][0];
    return true;
  }
};

}  // namespace internal
}  // namespace Eigen

#endif  // MATLOWER_EIGEN_SPECTRAL_H_
