// Evaluates a whole expression as one value, so that the plugin can fuse it.
//
// Eigen keeps an assignment unless its source holds a product or a solve that
// is worth taking. Every operand is read before the result is written, so no
// aliasing needs a temporary.

#ifndef MATLOWER_EIGEN_EXPRESSIONS_H_
#define MATLOWER_EIGEN_EXPRESSIONS_H_

#include "matlower/eigen/values.h"

namespace matlower {
namespace eigen {

// Eigen's unrolled code is as fast for a product with fewer multiplications.
constexpr int kMinProductWork = 27;

// How an expression becomes a value. Eigen evaluates a leaf.
template <class X>
struct Leaf {
  static constexpr bool kIsWorthTaking = false;
  ML_FUSED_ ValueOf<X> Evaluate(const X& x) { return Load(x); }
};

// A specialisation for one kind of expression has what `Leaf` has, and
// `kApplies`, which says whether the rest can be used.
template <class X>
struct Rule {
  static constexpr bool kApplies = false;
};

template <class X, bool kApplies = Rule<X>::kApplies>
struct NodeFor : Leaf<X> {};
template <class X>
struct NodeFor<X, true> : Rule<X> {};
template <class X>
using Node = NodeFor<__remove_const(X)>;

template <class X>
ML_FUSED_ ValueOf<X> Evaluate(const X& x) {
  return Node<X>::Evaluate(x);
}

template <class X, bool kFits = kIsFixed<X>>
constexpr bool kTakes = false;
template <class X>
constexpr bool kTakes<X, true> = Node<X>::kIsWorthTaking;

// Whether both are fixed, and of one type of element.
template <class X, class Y, bool kFits = kIsFixed<X> && kIsFixed<Y>>
constexpr bool kAreAlike = false;
template <class X, class Y>
constexpr bool kAreAlike<X, Y, true> = __is_same(ScalarOf<X>, ScalarOf<Y>);

template <class X, class Y, bool kFits = kAreAlike<X, Y>>
constexpr bool kHaveOneShape = false;
template <class X, class Y>
constexpr bool kHaveOneShape<X, Y, true> =
    kRowsOf<X> == kRowsOf<Y> && kColsOf<X> == kColsOf<Y>;

// Whether `x` can stand to the left of `y` in a product, or in a system.
template <class X, class Y, bool kFits = kAreAlike<X, Y>>
constexpr bool kConform = false;
template <class X, class Y>
constexpr bool kConform<X, Y, true> = kColsOf<X> == kRowsOf<Y>;

template <class L, class R, bool kFits = kConform<L, R>>
constexpr bool kTakesProduct = false;
template <class L, class R>
constexpr bool kTakesProduct<L, R, true> =
    kRowsOf<L> * kColsOf<R> > 1 && kColsOf<L> > 1 &&
    kRowsOf<L>* kColsOf<L>* kColsOf<R> >= kMinProductWork;

template <class L, class R>
ML_FUSED_ Value<ScalarOf<L>, kRowsOf<L>, kColsOf<R>> EvaluateProduct(
    const L& left, const R& right) {
  return Multiply<ScalarOf<L>, kRowsOf<L>, kColsOf<L>, kColsOf<R>>(
      Evaluate(left), Evaluate(right));
}

template <class L, class R, int kOption>
struct Rule<Eigen::Product<L, R, kOption>> {
  static constexpr bool kApplies = kConform<L, R>;
  static constexpr bool kIsWorthTaking =
      kTakesProduct<L, R> || kTakes<L> || kTakes<R>;
  ML_FUSED_ auto Evaluate(const Eigen::Product<L, R, kOption>& x) {
    return EvaluateProduct(x.lhs(), x.rhs());
  }
};

template <class X>
struct Rule<Eigen::Transpose<X>> {
  static constexpr bool kApplies = kIsFixed<X>;
  static constexpr bool kIsWorthTaking = kTakes<X>;
  ML_FUSED_ auto Evaluate(const Eigen::Transpose<X>& x) {
    return __builtin_matrix_transpose(eigen::Evaluate(x.nestedExpression()));
  }
};

template <class T, class X>
struct Rule<Eigen::CwiseUnaryOp<Eigen::internal::scalar_opposite_op<T>, X>> {
  static constexpr bool kApplies = kIsFixed<X>;
  static constexpr bool kIsWorthTaking = kTakes<X>;
  template <class Negation>
  ML_FUSED_ auto Evaluate(const Negation& x) {
    return T(-1) * eigen::Evaluate(x.nestedExpression());
  }
};

template <class T, class X>
struct Rule<Eigen::CwiseNullaryOp<Eigen::internal::scalar_identity_op<T>, X>> {
  static constexpr bool kApplies = true;
  static constexpr bool kIsWorthTaking = false;
  template <class Identity>
  ML_FUSED_ auto Evaluate(const Identity&) {
    return Constant<T, kRowsOf<X>, kColsOf<X>, 0, 1, 0>();
  }
};

// A scalar that meets a matrix is a matrix of constants to Eigen.
template <class X>
constexpr bool kIsScalar = false;
template <class T, class X>
constexpr bool kIsScalar<
    const Eigen::CwiseNullaryOp<Eigen::internal::scalar_constant_op<T>, X>> =
    true;

template <class X>
ML_FUSED_ auto EvaluateOrScalar(const X& x) {
  if constexpr (kIsScalar<const X>) {
    return x.functor()();
  } else {
    return Evaluate(x);
  }
}

template <template <class, class> class Op, class T, class X, class Y>
struct Rule<Eigen::CwiseBinaryOp<Op<T, T>, X, Y>> {
  static constexpr bool kAdds =
      __is_same(Op<T, T>, Eigen::internal::scalar_sum_op<T, T>);
  static constexpr bool kSubtracts =
      __is_same(Op<T, T>, Eigen::internal::scalar_difference_op<T, T>);
  static constexpr bool kScales =
      __is_same(Op<T, T>, Eigen::internal::scalar_product_op<T, T>) &&
      (kIsScalar<X> || kIsScalar<Y>);
  static constexpr bool kDivides =
      __is_same(Op<T, T>, Eigen::internal::scalar_quotient_op<T, T>) &&
      kIsScalar<Y>;

  static constexpr bool kApplies =
      (kAdds || kSubtracts || kScales || kDivides) &&
      !(kIsScalar<X> && kIsScalar<Y>) && kHaveOneShape<X, Y>;
  static constexpr bool kIsWorthTaking = kTakes<X> || kTakes<Y>;
  ML_FUSED_ auto Evaluate(const Eigen::CwiseBinaryOp<Op<T, T>, X, Y>& x) {
    const auto left = EvaluateOrScalar(x.lhs());
    const auto right = EvaluateOrScalar(x.rhs());
    if constexpr (kAdds) {
      return left + right;
    } else if constexpr (kSubtracts) {
      return left - right;
    } else if constexpr (kScales) {
      return left * right;
    } else {
      return left / right;
    }
  }
};

template <class Op, class T>
constexpr int kSignOf =
    __is_same(Op, Eigen::internal::add_assign_op<T, T>)   ? 1
    : __is_same(Op, Eigen::internal::sub_assign_op<T, T>) ? -1
                                                          : 0;

template <class To, class From, class Op, class T>
constexpr bool kTakesAssignment =
    (__is_same(Op, Eigen::internal::assign_op<T, T>) || kSignOf<Op, T> != 0) &&
    kHaveOneShape<To, From> && kTakes<From>;

template <int kSign, class To, class From>
ML_FUSED_ void Assign(To& to, const From& from) {
  if constexpr (kSign == 0) {
    Store(to, Evaluate(from));
  } else {
    const ValueOf<From> term = Evaluate(from);
    Store(to, kSign > 0 ? Load(to) + term : Load(to) - term);
  }
}

}  // namespace eigen
}  // namespace matlower

namespace Eigen {
namespace internal {

// Every assignment passes through one of these two. The overloads are more
// specialised than Eigen's.
template <class To, class From, template <class, class> class Op, class T,
          int = ML_ONLY_IF_(
              0, matlower::eigen::kTakesAssignment<To, From, Op<T, T>, T>)>
ML_INLINE_ inline void call_assignment(To& to, const From& from,
                                       const Op<T, T>&) {
  matlower::eigen::Assign<matlower::eigen::kSignOf<Op<T, T>, T>>(to, from);
}

template <class To, class From, template <class, class> class Op, class T,
          int = ML_ONLY_IF_(
              0, matlower::eigen::kTakesAssignment<To, From, Op<T, T>, T>)>
ML_INLINE_ inline void call_assignment_no_alias(To& to, const From& from,
                                                const Op<T, T>&) {
  matlower::eigen::Assign<matlower::eigen::kSignOf<Op<T, T>, T>>(to, from);
}

// A product inside an expression that Eigen keeps. The evaluator is Eigen's
// own, with a tag that leads to the implementation below.
template <class L, class R>
struct evaluator<Product<L, R,
                         ML_ONLY_IF_(matlower::eigen::kDefaultProduct,
                                     matlower::eigen::kTakesProduct<L, R>)>>
    : product_evaluator<Product<L, R, matlower::eigen::kDefaultProduct>,
                        matlower::eigen::kTag, DenseShape, DenseShape,
                        typename traits<L>::Scalar,
                        typename traits<R>::Scalar> {
  using evaluator::product_evaluator::product_evaluator;
};

template <class L, class R>
struct generic_product_impl<L, R, DenseShape, DenseShape,
                            matlower::eigen::kTag> {
  template <class To>
  ML_INLINE_ static void evalTo(To& to, const L& left, const R& right) {
    matlower::eigen::Store(to, matlower::eigen::EvaluateProduct(left, right));
  }
};

}  // namespace internal
}  // namespace Eigen

#endif  // MATLOWER_EIGEN_EXPRESSIONS_H_
