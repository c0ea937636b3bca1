// The templates of Eigen's that the other headers specialise or name, and the
// constants that they need before Eigen is included. All are the same in Eigen
// 3.4 and 5.

#ifndef MATLOWER_EIGEN_DECLARATIONS_H_
#define MATLOWER_EIGEN_DECLARATIONS_H_

namespace Eigen {

struct DenseShape;
template <class>
struct EigenBase;
template <class>
class MatrixBase;
template <class, int, int, int, int, int>
class Matrix;
template <class>
class Transpose;
template <class, class>
class CwiseNullaryOp;
template <class, class>
class CwiseUnaryOp;
template <class, class, class>
class CwiseBinaryOp;
template <class, class, int>
class Product;
template <class>
class Inverse;
template <class, class>
class Solve;
template <class, int>
class LLT;
template <class, int>
class LDLT;
template <class>
class HouseholderQR;

namespace internal {

template <class>
struct traits;
template <class>
struct evaluator;
template <class>
struct evaluator_traits;
template <class, class>
struct assign_op;
template <class, class>
struct add_assign_op;
template <class, class>
struct sub_assign_op;
template <class>
struct scalar_constant_op;
template <class>
struct scalar_identity_op;
template <class>
struct scalar_opposite_op;
template <class, class>
struct scalar_sum_op;
template <class, class>
struct scalar_difference_op;
template <class, class>
struct scalar_product_op;
template <class, class>
struct scalar_quotient_op;
template <class, int, class, class, class, class>
struct product_evaluator;
template <class, class, class, class, int>
struct generic_product_impl;
template <class, class, int>
class trsolve_traits;
template <class, class, int, int, int, int>
struct triangular_solver_selector;
template <class, int>
struct llt_inplace;
template <class, int, class, int>
struct partial_lu_impl;
template <class, int>
struct determinant_impl;
template <class, class, class, bool>
struct householder_qr_inplace_blocked;
template <class, int, bool>
struct tridiagonalization_inplace_selector;
template <class, int, bool>
struct svd_precondition_2x2_block_to_be_real;

}  // namespace internal
}  // namespace Eigen

namespace matlower {
namespace eigen {

constexpr int kDynamic = -1;
constexpr int kColMajor = 0;
constexpr int kRowMajor = 1;
constexpr int kDontAlign = 2;
constexpr unsigned kDirectAccessBit = 0x40;
constexpr int kLower = 1;
constexpr int kUpper = 2;
constexpr int kUnitDiag = 4;
constexpr int kOnTheLeft = 1;
constexpr int kOnTheRight = 2;
constexpr int kDefaultProduct = 0;
constexpr int kSuccess = 0;
constexpr int kNumericalIssue = 1;
constexpr int kPositiveSemiDef = 0;
constexpr int kZeroSign = 2;

// A tag and a flag that none of Eigen's own has.
constexpr int kTag = 1 << 20;

}  // namespace eigen
}  // namespace matlower

#endif  // MATLOWER_EIGEN_DECLARATIONS_H_
