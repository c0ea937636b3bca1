// Eigen's matrices as values of clang's matrix types.

#ifndef MATLOWER_EIGEN_VALUES_H_
#define MATLOWER_EIGEN_VALUES_H_

#include "matlower/eigen/declarations.h"
#include "matlower/linalg_call.h"

// The plugin fuses only what is in one function. At -O0 it runs before
// inlining, and passes wide values by pointer only to internal functions.
#define ML_FUSED_ __attribute__((always_inline, internal_linkage)) static inline
#define ML_INLINE_ __attribute__((always_inline))
// For the cases that are left to Eigen's code.
#define ML_RARE_ __attribute__((noinline))

// The arguments of matlower_linalg_call for a value.
#define ML_MATRIX_ARG_(value, rows, cols) \
  &(value), long{rows}, long{cols}, 0L, ML_BY_COLUMNS

namespace matlower {
namespace eigen {

// No standard header is included, since a source file may yet define macros
// that configure those.
template <bool kCondition, int kValue>
struct ValueIf {};
template <int kValue>
struct ValueIf<true, kValue> {
  static constexpr int value = kValue;
  using Int = int;
};
// These make a specialisation conditional, through an argument that is known.
template <bool kCondition>
using IntIf = typename ValueIf<kCondition, 0>::Int;
#define ML_ONLY_IF_(known, ...) \
  static_cast<int>(::matlower::eigen::ValueIf<(__VA_ARGS__), known>::value)

// With -fmatrix-memory-layout=row-major clang refuses these loads, and then
// everything is left to Eigen.
template <class T, class = int>
constexpr bool kCanLoad = false;
template <class T>
constexpr bool kCanLoad<
    T, decltype(__builtin_matrix_column_major_load((T*)0, 2, 2, 2), 0)> = true;

template <class T>
constexpr bool kIsReal =
    (__is_same(T, float) || __is_same(T, double)) && kCanLoad<T>;

// Beyond these sizes Eigen's own blocking is as good, and a factorisation would
// need the heap.
constexpr int kMaxProductSize = 256;
constexpr int kMaxFactorSize = 64;

template <class T, int kRows, int kCols = kRows>
constexpr bool kFactorizes = kIsReal<T> && kRows > 1 && kCols > 1 &&
                             kRows <= kMaxFactorSize&& kCols <= kMaxFactorSize;

// A pivot under this share of what went into it may be rounding noise. Whether
// it is exactly zero then depends on the arithmetic, so Eigen's must decide.
template <class T>
constexpr T kDoubtful = sizeof(T) == 8 ? T(1e-11) : T(2e-5);

template <class T>
constexpr T kSmallestNormal = sizeof(T) == 8 ? T(__DBL_MIN__) : T(__FLT_MIN__);

// The type of an Eigen expression's elements, and its shape.
template <class X>
using ScalarOf = __remove_const(typename Eigen::internal::traits<X>::Scalar);
template <class X>
constexpr int kRowsOf = Eigen::internal::traits<X>::RowsAtCompileTime;
template <class X>
constexpr int kColsOf = Eigen::internal::traits<X>::ColsAtCompileTime;

// Whether `X`, which may be any type, is a dense expression that fits a value.
template <class X, class = int>
constexpr bool kIsFixed = false;
template <class X>
constexpr bool kIsFixed<
    X, IntIf<kIsReal<__remove_const(typename X::Scalar)> &&
             (X::RowsAtCompileTime > 0) && (X::ColsAtCompileTime > 0) &&
             X::RowsAtCompileTime <= kMaxProductSize &&
             X::ColsAtCompileTime <= kMaxProductSize>> =
    __is_same(
        typename Eigen::internal::evaluator_traits<__remove_const(X)>::Shape,
        Eigen::DenseShape);

template <class T, int kRows, int kCols>
using Value = T __attribute__((matrix_type(kRows, kCols)));
template <class X>
using ValueOf = Value<ScalarOf<X>, kRowsOf<X>, kColsOf<X>>;

template <class T, int kRows, int kCols, int kOrder = kColMajor>
using Plain = Eigen::Matrix<T, kRows, kCols,
                            (kCols == 1   ? kColMajor
                             : kRows == 1 ? kRowMajor
                                          : kOrder),
                            kRows, kCols>;
template <class X>
using PlainOf = Plain<ScalarOf<X>, kRowsOf<X>, kColsOf<X>,
                      X::IsRowMajor ? kRowMajor : kColMajor>;

// How `X` lies in memory, if it does: as `kOuter` runs of `kInner` elements.
template <class X>
struct Layout {
  static constexpr int kInner = X::IsRowMajor ? kColsOf<X> : kRowsOf<X>;
  static constexpr int kOuter = X::IsRowMajor ? kRowsOf<X> : kColsOf<X>;
  static constexpr bool kHasGaps =
      kOuter > 1 && X::OuterStrideAtCompileTime != kInner;
  static constexpr bool kExists =
      (X::Flags & kDirectAccessBit) != 0 && X::InnerStrideAtCompileTime == 1 &&
      (!kHasGaps || X::OuterStrideAtCompileTime == kDynamic ||
       X::OuterStrideAtCompileTime > kInner);
  using Stored = Value<ScalarOf<X>, kInner, kOuter>;
};

// LLVM forwards plain loads and stores, as it does not the strided ones.
template <class V>
struct __attribute__((may_alias)) Dense {
  V value;
};

template <class X>
ML_FUSED_ ValueOf<X> Load(const X& x) {
  using L = Layout<X>;
  if constexpr (!L::kExists) {
    const PlainOf<X> plain(x);
    return Load(plain);
  } else {
    typename L::Stored stored;
    if constexpr (L::kHasGaps) {
      stored = __builtin_matrix_column_major_load(x.data(), L::kInner,
                                                  L::kOuter, x.outerStride());
    } else {
      stored =
          reinterpret_cast<const Dense<typename L::Stored>*>(x.data())->value;
    }
    if constexpr (X::IsRowMajor) {
      return __builtin_matrix_transpose(stored);
    } else {
      return stored;
    }
  }
}

template <class X>
ML_FUSED_ void Store(X& x, ValueOf<X> value) {
  using L = Layout<X>;
  if constexpr (!L::kExists) {
    PlainOf<X> plain;
    Store(plain, value);
    x = plain;
  } else {
    typename L::Stored stored;
    if constexpr (X::IsRowMajor) {
      stored = __builtin_matrix_transpose(value);
    } else {
      stored = value;
    }
    if constexpr (L::kHasGaps) {
      __builtin_matrix_column_major_store(stored, x.data(), x.outerStride());
    } else {
      reinterpret_cast<Dense<typename L::Stored>*>(x.data())->value = stored;
    }
  }
}

// Constants that tell the parts of a matrix apart.
template <class T, int kRows, int kCols>
struct Pattern {
  constexpr Pattern(T below, T diagonal, T above) : elements() {
    for (int j = 0; j < kCols; ++j) {
      for (int i = 0; i < kRows; ++i)
        elements[j * kRows + i] = i > j ? below : i == j ? diagonal : above;
    }
  }
  T elements[kRows * kCols];
};

template <class T, int kRows, int kCols, int kBelow, int kDiagonal, int kAbove>
ML_FUSED_ Value<T, kRows, kCols> Constant() {
  Value<T, kRows, kCols> value;
  if constexpr (kBelow == 0 && kDiagonal == 0 && kAbove == 0) {
    __builtin_memset(&value, 0, sizeof value);
  } else if constexpr (kRows * kCols <= 16) {
    // LLVM folds this form. A merge by a large one would become a slow shuffle.
    constexpr Pattern<T, kRows, kCols> kPattern(kBelow, kDiagonal, kAbove);
#pragma unroll
    for (int i = 0; i < kRows * kCols; ++i)
      value[i % kRows][i / kRows] = kPattern.elements[i];
  } else {
    static constexpr Pattern<T, kRows, kCols> kPattern(kBelow, kDiagonal,
                                                       kAbove);
    value = reinterpret_cast<const Dense<decltype(value)>*>(&kPattern)->value;
  }
  return value;
}

// What clang has for vectors, but not for matrices.
template <class T, int kRows, int kCols>
struct Lanes {
  using Matrix = Value<T, kRows, kCols>;
  typedef T Vector __attribute__((ext_vector_type(kRows * kCols)));

  ML_FUSED_ Matrix Abs(Matrix m) {
    return ToMatrix(__builtin_elementwise_abs(ToVector(m)));
  }
  ML_FUSED_ Matrix Times(Matrix a, Matrix b) {
    return ToMatrix(ToVector(a) * ToVector(b));
  }
  ML_FUSED_ T Max(Matrix m) { return __builtin_reduce_max(ToVector(m)); }
  ML_FUSED_ bool AllExceed(Matrix m, Matrix bounds) {
    return __builtin_reduce_and(ToVector(m) > ToVector(bounds)) != 0;
  }
  // `chosen` in the parts that are named, and `other` elsewhere.
  template <bool kBelow, bool kDiagonal, bool kAbove>
  ML_FUSED_ Matrix Merge(Matrix chosen,
                         Matrix other = Constant<T, kRows, kCols, 0, 0, 0>()) {
    const Matrix parts = Constant<T, kRows, kCols, kBelow, kDiagonal, kAbove>();
    return ToMatrix(ToVector(parts) > 0 ? ToVector(chosen) : ToVector(other));
  }

  // A vector's size is rounded up to a power of two, and a matrix's is not.
  ML_FUSED_ Vector ToVector(Matrix m) {
    union {
      Matrix matrix;
      Vector vector;
    } both = {m};
    return both.vector;
  }
  ML_FUSED_ Matrix ToMatrix(Vector v) {
    return reinterpret_cast<Dense<Matrix>*>(&v)->value;
  }
};

// Like Eigen's own kernels, this fuses, and may sum a thin product in any
// order. Other products keep theirs, so that no chain is re-bracketed.
template <class T, int kRows, int kDepth, int kCols>
ML_FUSED_ Value<T, kRows, kCols> Multiply(Value<T, kRows, kDepth> left,
                                          Value<T, kDepth, kCols> right) {
#pragma clang fp contract(fast)
  if constexpr (kRows == 1 || kCols == 1) {
#pragma clang fp reassociate(on)
    return left * right;
  } else {
    return left * right;
  }
}

}  // namespace eigen
}  // namespace matlower

#endif  // MATLOWER_EIGEN_VALUES_H_
