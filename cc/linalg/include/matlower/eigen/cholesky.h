// LLT and LDLT.
//
// Eigen has no hook for LDLT, and both classes spend as long on a norm as our
// kernels do on the factors. So each is specialised, and derives from Eigen's
// own class with a tagged UpLo. All members stay where they are and keep their
// meaning. A matrix that is not clearly positive definite goes to Eigen's code.

#ifndef MATLOWER_EIGEN_CHOLESKY_H_
#define MATLOWER_EIGEN_CHOLESKY_H_

#include "matlower/eigen/permutations.h"
#include "matlower/eigen/triangular.h"

namespace Eigen {
namespace internal {

// Eigen defines these only for Lower and Upper.
template <class M, int kUpLo>
struct LLT_Traits : LLT_Traits<M, kUpLo ^ matlower::eigen::kTag> {};
template <class M, int kUpLo>
struct LDLT_Traits : LDLT_Traits<M, kUpLo ^ matlower::eigen::kTag> {};
template <class T, int kUpLo>
struct llt_inplace : llt_inplace<T, kUpLo ^ matlower::eigen::kTag> {};
template <int kUpLo>
struct ldlt_inplace : ldlt_inplace<kUpLo ^ matlower::eigen::kTag> {};

}  // namespace internal
}  // namespace Eigen

namespace matlower {
namespace eigen {

// What LLT and LDLT share. `Decomposition` is one of them.
template <template <class, int> class Decomposition, class M, int kUpLo>
class CholeskyBase : public Decomposition<M, kUpLo | kTag> {
  using Own = Decomposition<M, kUpLo | kTag>;
  using Derived = Decomposition<M, kUpLo>;

 public:
  enum { UpLo = kUpLo };

  ML_INLINE_ CholeskyBase() {}
  explicit CholeskyBase(__PTRDIFF_TYPE__ size) : Own(size) {}

  template <class Input>
  ML_INLINE_ Derived& compute(const Eigen::EigenBase<Input>& matrix) {
    Square given;
    if constexpr (kHaveOneShape<M, Input>) {
      given = Evaluate(matrix.derived());
    } else {
      given = Load(this->m_matrix = matrix.derived());
    }
    this->m_l1_norm = Norm(given);
    const bool is_sound = derived().Factorize(given);
    this->m_info =
        decltype(this->m_info)(is_sound ? kSuccess : kNumericalIssue);
    this->m_isInitialized = true;
    return derived();
  }

  // These differ from Eigen's only in naming the untagged class.
  Derived& derived() { return static_cast<Derived&>(*this); }
  const Derived& derived() const { return static_cast<const Derived&>(*this); }
  const Derived& adjoint() const noexcept { return derived(); }
  template <class B>
  const Eigen::Solve<Derived, B> solve(const Eigen::MatrixBase<B>& b) const {
    this->template _check_solve_assertion<false>(b);
    return {derived(), b.derived()};
  }
  template <class Vector>
  Derived& rankUpdate(const Vector& vector, const ScalarOf<M>& weight = 1) {
    Own::rankUpdate(vector, weight);
    return derived();
  }

 protected:
  using T = ScalarOf<M>;
  static constexpr int kSize = kRowsOf<M>;
  static constexpr bool kIsLower = kUpLo == kLower;
  static constexpr int kOptions = kIsLower ? 0 : ML_UPPER;
  using Square = Value<T, kSize, kSize>;
  using Column = Value<T, kSize, 1>;

  // `factor` in the triangle that is used, and `other` in the rest.
  ML_FUSED_ Square InTriangle(Square factor, Square other) {
    return Lanes<T, kSize, kSize>::template Merge<kIsLower, true, !kIsLower>(
        factor, other);
  }

  ML_FUSED_ bool AreClearlyPositive(Column pivots, Square matrix) {
    bool are_all = true;
#pragma unroll
    for (int i = 0; i < kSize; ++i)
      are_all &= pivots[i][0] > kDoubtful<T> * matrix[i][i];
    return are_all;
  }

 private:
  // The 1-norm of the symmetric matrix, for rcond().
  ML_FUSED_ T Norm(Square matrix) {
    using Parts = Lanes<T, kSize, kSize>;
    const Square sizes = Parts::Abs(matrix);
    const Square whole = InTriangle(sizes, __builtin_matrix_transpose(sizes));
    return Lanes<T, kSize, 1>::Max(
        Multiply<T, kSize, kSize, 1>(whole, Constant<T, kSize, 1, 1, 1, 1>()));
  }
};

template <class M, int kUpLo, class B>
struct Rule<Eigen::Solve<Eigen::LLT<M, kUpLo>, B>> {
  static constexpr bool kApplies = kTakesSystem<M, B>;
  static constexpr bool kIsWorthTaking = true;
  ML_FUSED_ auto Evaluate(const Eigen::Solve<Eigen::LLT<M, kUpLo>, B>& x) {
    ValueOf<M> factor = Load(x.dec().matrixLLT());
    ValueOf<B> sides = eigen::Evaluate(x.rhs());
    matlower_linalg_call(ML_HERE, "cholesky_solve",
                         kUpLo & kUpper ? ML_UPPER : 0, sizeof(ScalarOf<M>),
                         ML_MATRIX_ARG_(factor, kRowsOf<M>, kRowsOf<M>),
                         ML_MATRIX_ARG_(sides, kRowsOf<B>, kColsOf<B>),
                         ML_MATRIX_ARG_(sides, kRowsOf<B>, kColsOf<B>));
    return sides;
  }
};

template <class M, int kUpLo, class B>
struct Rule<Eigen::Solve<Eigen::LDLT<M, kUpLo>, B>> {
  static constexpr bool kApplies = kTakesSystem<M, B>;
  static constexpr bool kIsWorthTaking = true;
  ML_FUSED_ auto Evaluate(const Eigen::Solve<Eigen::LDLT<M, kUpLo>, B>& x) {
    using T = ScalarOf<M>;
    constexpr int kSize = kRowsOf<M>, kSides = kColsOf<B>;
    constexpr int kForward =
        ML_UNIT | (kUpLo & kUpper ? ML_UPPER | ML_TRANSPOSED : 0);
    const M& factors = x.dec().matrixLDLT();
    const Rows<kSize> order =
        Exchanged<kSize>(x.dec().transpositionsP().indices().data());

    // As Eigen does, this takes the pseudo-inverse of D.
    Value<T, kSize, 1> weights;
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      const T pivot = factors.coeff(i, i);
      const bool counts = __builtin_elementwise_abs(pivot) > kSmallestNormal<T>;
      weights[i][0] = T(counts) / (counts ? pivot : 1);
    }

    ValueOf<B> sides =
        GatherRows<T, kSize, kSides>(eigen::Evaluate(x.rhs()), order);
    sides = SolveTriangle<kForward, T, kSize, kSides>(Load(factors), sides);
    sides = Lanes<T, kSize, kSides>::Times(
        sides, weights * Constant<T, 1, kSides, 1, 1, 1>());
    sides = SolveTriangle<kForward ^ ML_TRANSPOSED, T, kSize, kSides>(
        Load(factors), sides);
    return GatherRows<T, kSize, kSides>(sides, Inverted(order));
  }
};

}  // namespace eigen
}  // namespace matlower

#define ML_TAKEN_SQUARE_                                                     \
  Matrix<Element, kOrder, kOrder, kStorage, kOrder,                          \
         ML_ONLY_IF_(kOrder, matlower::eigen::kFactorizes<Element, kOrder>&& \
                                     kUpLo < matlower::eigen::kTag)>

namespace Eigen {

template <class Element, int kOrder, int kStorage, int kUpLo>
class LLT<ML_TAKEN_SQUARE_, kUpLo>
    : public matlower::eigen::CholeskyBase<
          LLT, Matrix<Element, kOrder, kOrder, kStorage, kOrder, kOrder>,
          kUpLo> {
  using Whole = Matrix<Element, kOrder, kOrder, kStorage, kOrder, kOrder>;
  using Shared = matlower::eigen::CholeskyBase<Eigen::LLT, Whole, kUpLo>;
  friend Shared;

 public:
  using Shared::Shared;
  ML_INLINE_ LLT() {}
  template <class Input>
  ML_INLINE_ explicit LLT(const EigenBase<Input>& matrix) {
    this->compute(matrix);
  }

 private:
  ML_INLINE_ bool Factorize(typename Shared::Square& matrix) {
    using namespace matlower::eigen;
    typename Shared::Square factor;
    typename Shared::Column pivots;
    const int status = matlower_linalg_call(
        ML_HERE, "cholesky", Shared::kOptions, sizeof(Element),
        ML_MATRIX_ARG_(matrix, kOrder, kOrder),
        ML_MATRIX_ARG_(factor, kOrder, kOrder), ML_NOTHING,
        ML_MATRIX_ARG_(pivots, kOrder, 1));
    if (__builtin_expect(
            status == 0 && Shared::AreClearlyPositive(pivots, matrix), 1)) {
      Store(this->m_matrix, Shared::InTriangle(factor, matrix));
      return true;
    }
    // Eigen works on a copy, so that this object's address doesn't escape.
    Whole copy;
    Store(copy, matrix);
    const bool is_sound = FactorizeAsEigen(copy);
    Store(this->m_matrix, Load(copy));
    return is_sound;
  }

  ML_RARE_ static bool FactorizeAsEigen(Whole& matrix) {
    return internal::llt_inplace<Element, kUpLo>::unblocked(matrix) == -1;
  }
};

template <class Element, int kOrder, int kStorage, int kUpLo>
class LDLT<ML_TAKEN_SQUARE_, kUpLo>
    : public matlower::eigen::CholeskyBase<
          LDLT, Matrix<Element, kOrder, kOrder, kStorage, kOrder, kOrder>,
          kUpLo> {
  using Whole = Matrix<Element, kOrder, kOrder, kStorage, kOrder, kOrder>;
  using Shared = matlower::eigen::CholeskyBase<Eigen::LDLT, Whole, kUpLo>;
  friend Shared;

 public:
  using Shared::Shared;
  ML_INLINE_ LDLT() {}
  template <class Input>
  ML_INLINE_ explicit LDLT(const EigenBase<Input>& matrix) {
    this->compute(matrix);
  }

 private:
  ML_INLINE_ bool Factorize(typename Shared::Square& matrix) {
    using namespace matlower::eigen;
    using Sign = decltype(this->m_sign);
    this->m_sign = Sign(kPositiveSemiDef);
    if (__builtin_expect(FactorizeDefinite(matrix), 1)) return true;
    Whole copy;
    Store(copy, matrix);
    typename Shared::TranspositionType exchanges;
    Sign sign = Sign(kZeroSign);
    const bool is_sound = FactorizeAsEigen(copy, exchanges, sign);
    Store(this->m_matrix, Load(copy));
    this->m_transpositions = exchanges;
    this->m_sign = sign;
    return is_sound;
  }

  // Eigen's pivots follow the sizes of the original diagonal, so their order is
  // known before any elimination.
  ML_INLINE_ bool FactorizeDefinite(typename Shared::Square& given) {
    using namespace matlower::eigen;
    Element diagonal[kOrder];
    bool may_be_definite = true;
#pragma unroll
    for (int i = 0; i < kOrder; ++i)
      may_be_definite &= (diagonal[i] = given[i][i]) > 0;
    if (!may_be_definite) return false;
    const Rows<kOrder> order =
        SortRows(diagonal, this->m_transpositions.indices().data());

    Plain<Element, kOrder, kOrder> symmetric, ordered;
    Store(symmetric,
          Shared::InTriangle(given, __builtin_matrix_transpose(given)));
    int rows[kOrder];
    for (int i = 0; i < kOrder; ++i) rows[i] = order[i];
    // Only the triangle that is read gets set.
    constexpr int kUnrolled = kOrder <= 9 ? kOrder : 1;
#pragma unroll kUnrolled
    for (int j = 0; j < kOrder; ++j) {
      for (int i = Shared::kIsLower ? j : 0;
           i < (Shared::kIsLower ? kOrder : j + 1); ++i)
        ordered.coeffRef(i, j) = symmetric.coeff(rows[i], rows[j]);
    }

    typename Shared::Square matrix = Load(ordered), unit;
    typename Shared::Column pivots;
    const int status = matlower_linalg_call(
        ML_HERE, "cholesky", Shared::kOptions, sizeof(Element),
        ML_MATRIX_ARG_(matrix, kOrder, kOrder), ML_NOTHING,
        ML_MATRIX_ARG_(unit, kOrder, kOrder),
        ML_MATRIX_ARG_(pivots, kOrder, 1));
    if (status != 0 || !Shared::AreClearlyPositive(pivots, matrix))
      return false;
    const auto with_pivots =
        Lanes<Element, kOrder, kOrder>::template Merge<false, true, false>(
            pivots * Constant<Element, 1, kOrder, 1, 1, 1>(), unit);
    Store(this->m_matrix, Shared::InTriangle(with_pivots, given));
    return true;
  }

  template <class Exchanges, class Sign>
  ML_RARE_ static bool FactorizeAsEigen(Whole& matrix, Exchanges& exchanges,
                                        Sign& sign) {
    typename Shared::TmpMatrixType scratch;
    return internal::ldlt_inplace<kUpLo>::unblocked(matrix, exchanges, scratch,
                                                    sign);
  }
};

}  // namespace Eigen

#undef ML_TAKEN_SQUARE_

#endif  // MATLOWER_EIGEN_CHOLESKY_H_
