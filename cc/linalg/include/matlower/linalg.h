// Factorisations and solves of small matrices, and helpers for clang's matrix
// types, in C and C++. Compile with the flags of `matlower --cflags`.
//
//   double a[6][6], b[6], x[6];
//   if (ml_solve(x, a, b) != 0) puts("singular");
//
// Results come first, and may be the operands themselves. Each argument is a
// matrix type or an array, of floats or of doubles, and is evaluated once. An
// array with one axis is a column. An array parameter, which C makes a pointer,
// takes its number of rows from the other arguments.
//
// A factorisation returns 0, or else a status that says what failed, and then
// its results mean nothing. Options such as ML_UPPER come last, and are
// constants. docs/linalg.md has the methods, conventions, accuracy and
// failures.

#ifndef MATLOWER_LINALG_H_
#define MATLOWER_LINALG_H_

#include "matlower/linalg_call.h"
#include "matlower/linalg_traits.h"

// The macros rely on extensions of C, and their variables shadow each other.
#pragma clang system_header

// A = F F', or F' F with ML_UPPER. Only that triangle of `a` is read. Fails
// with k if the leading k x k part is not positive definite.
#define ml_cholesky(f, /* a, options */...)                                \
  ML_CALL_("cholesky", ML_OPTIONS_(__VA_ARGS__),                           \
           ML_IN_(a_, ML_FIRST_(__VA_ARGS__)) ML_OUT_(f_, f), ML_ARG_(a_), \
           ML_ARG_(f_), ML_NOTHING, ML_NOTHING)

// Solves A X = B, given the factor `f` of A. Takes ML_UPPER.
#define ml_cholesky_solve(x, f, /* b, options */...)          \
  ML_SOLVE_("cholesky_solve", ML_OPTIONS_(__VA_ARGS__), x, f, \
            ML_FIRST_(__VA_ARGS__))

// LU with partial pivoting, as LAPACK's getrf stores it, but for `pivots`, an
// array of int that counts from 0. Returns k if U's k-th diagonal element is
// zero.
#define ml_lu(lu, pivots, a)                                                \
  ML_CALL_("lu", 0, ML_IN_(a_, a) ML_OUT_(lu_, lu) ML_PIVOTS_(int, pivots), \
           ML_ARG_(a_), ML_ARG_(lu_), ML_ARG_(pivots_))

// Solves A X = B, given the results of ml_lu. Takes ML_TRANSPOSED.
#define ml_lu_solve(x, lu, pivots, /* b, options */...)           \
  ML_CALL_("lu_solve", ML_OPTIONS_(__VA_ARGS__),                  \
           ML_IN_(a_, lu) ML_PIVOTS_(const int, pivots)           \
               ML_IN_(b_, ML_FIRST_(__VA_ARGS__)) ML_OUT_(x_, x), \
           ML_ARG_(a_), ML_ARG_(pivots_), ML_ARG_(b_), ML_ARG_(x_))

// Solves A X = B. Fails with k if the k-th pivot is zero, or unless ML_EXACT is
// given, if it is nothing but rounding noise.
#define ml_solve(x, a, /* b, options */...) \
  ML_SOLVE_("solve", ML_OPTIONS_(__VA_ARGS__), x, a, ML_FIRST_(__VA_ARGS__))

// Solves T X = B for the lower triangle of `t`. Takes ML_UPPER, ML_TRANSPOSED
// and ML_UNIT. Fails with k if the k-th diagonal element is zero.
#define ml_triangular_solve(x, t, /* b, options */...)          \
  ML_SOLVE_("triangular_solve", ML_OPTIONS_(__VA_ARGS__), x, t, \
            ML_FIRST_(__VA_ARGS__))

// Fails as ml_solve does. Takes ML_EXACT.
#define ml_inverse(x, /* a, options */...)                                 \
  ML_CALL_("inverse", ML_OPTIONS_(__VA_ARGS__),                            \
           ML_IN_(a_, ML_FIRST_(__VA_ARGS__)) ML_OUT_(x_, x), ML_ARG_(a_), \
           ML_ARG_(x_))

// Gives the determinant, which is 0 where ml_solve fails. Takes ML_EXACT.
#define ml_det(/* a, options */...)                               \
  __extension__({                                                 \
    ML_IN_(a_, ML_FIRST_(__VA_ARGS__)) ml_a_element ml_value;     \
    ML_RUN_("determinant", ML_OPTIONS_(__VA_ARGS__), ML_ARG_(a_), \
            ML_SCALAR_(ml_value), ML_NOTHING, ML_NOTHING);        \
    ml_value;                                                     \
  })

// Gives log|det A|, which never overflows, and sets the variable `sign` to 1,
// -1 or 0. Takes ML_EXACT.
#define ml_slogdet(sign, /* a, options */...)                                 \
  __extension__({                                                             \
    ML_IN_(a_, ML_FIRST_(__VA_ARGS__)) ml_a_element ml_fraction, ml_exponent; \
    ML_RUN_("determinant", ML_OPTIONS_(__VA_ARGS__), ML_ARG_(a_), ML_NOTHING, \
            ML_SCALAR_(ml_fraction), ML_SCALAR_(ml_exponent));                \
    (sign) = (ml_fraction > 0) - (ml_fraction < 0);                           \
    __builtin_elementwise_log(__builtin_elementwise_abs(ml_fraction)) +       \
        ml_exponent*(ml_a_element)0.6931471805599453;                         \
  })

// A = Q R. The shapes of `q` and `r` choose the reduced or the complete form.
#define ml_qr(q, r, a)                                                        \
  ML_CALL_("qr", 0, ML_IN_(a_, a) ML_OUT_(q_, q) ML_OUT_(r_, r), ML_ARG_(a_), \
           ML_ARG_(q_), ML_ARG_(r_), ML_NOTHING, ML_NOTHING)

// R alone.
#define ml_qr_r(r, a)                                                      \
  ML_CALL_("qr", 0, ML_IN_(a_, a) ML_OUT_(r_, r), ML_ARG_(a_), ML_NOTHING, \
           ML_ARG_(r_), ML_NOTHING, ML_NOTHING)

// R with the reflectors below it, and their factors, as LAPACK's geqrf stores
// them.
#define ml_qr_packed(packed, tau, a)                                           \
  ML_CALL_("qr", 0, ML_IN_(a_, a) ML_OUT_(packed_, packed) ML_OUT_(tau_, tau), \
           ML_ARG_(a_), ML_NOTHING, ML_NOTHING, ML_ARG_(packed_),              \
           ML_ARG_(tau_))

// The ascending eigenvalues of the symmetric matrix with the lower triangle of
// `a`, and its eigenvectors as columns. Takes ML_UPPER. Fails with 1 if that
// triangle is not finite.
#define ml_eigh(w, v, /* a, options */...)                                   \
  ML_CALL_("eigh", ML_OPTIONS_(__VA_ARGS__),                                 \
           ML_IN_(a_, ML_FIRST_(__VA_ARGS__)) ML_OUT_(w_, w) ML_OUT_(v_, v), \
           ML_ARG_(a_), ML_ARG_(w_), ML_ARG_(v_))

#define ml_eigvalsh(w, /* a, options */...)                                \
  ML_CALL_("eigh", ML_OPTIONS_(__VA_ARGS__),                               \
           ML_IN_(a_, ML_FIRST_(__VA_ARGS__)) ML_OUT_(w_, w), ML_ARG_(a_), \
           ML_ARG_(w_), ML_NOTHING)

// A = U diag(s) Vt, where `s` descends. The shapes of `u` and `vt` choose the
// thin or the full form. Fails with 1 if `a` is not finite.
#define ml_svd(u, s, vt, a)                                              \
  ML_CALL_("svd", 0,                                                     \
           ML_IN_(a_, a) ML_OUT_(u_, u) ML_OUT_(s_, s) ML_OUT_(vt_, vt), \
           ML_ARG_(a_), ML_ARG_(u_), ML_ARG_(s_), ML_ARG_(vt_))

#define ml_svdvals(s, a)                                                    \
  ML_CALL_("svd", 0, ML_IN_(a_, a) ML_OUT_(s_, s), ML_ARG_(a_), ML_NOTHING, \
           ML_ARG_(s_), ML_NOTHING)

// The matrix exponential.
#define ml_expm(e, a) \
  ML_CALL_("expm", 0, ML_IN_(a_, a) ML_OUT_(e_, e), ML_ARG_(a_), ML_ARG_(e_))

// The rest is for matrix types, of any element type, and needs no plugin.

#define ML_MATRIX(element, rows, cols) \
  element __attribute__((matrix_type(rows, cols)))

// Constant expressions, for a matrix type or a value of one.
#define ml_rows(m) ML_ROOT_(ML_ROWS_SQUARED_(ML_VALUE_(m)))
#define ml_cols(m) (ML_SIZE_(ML_VALUE_(m)) / ml_rows(m))

#define ml_zero(type)                                  \
  __extension__({                                      \
    type ml_result;                                    \
    __builtin_memset(&ml_result, 0, sizeof ml_result); \
    ml_result;                                         \
  })

#define ml_identity(type)                                            \
  __extension__({                                                    \
    ML_BUILD_(type, ml_zero(type))                                   \
    for (int ml_i = 0; ml_i < ml_r_rows && ml_i < ml_r_cols; ++ml_i) \
      ml_r_value[ml_i][ml_i] = 1;                                    \
    ml_r_value;                                                      \
  })

// A matrix from all its elements, row by row.
#define ml_matrix(type, ...)                                                \
  __extension__({                                                           \
    ML_DESCRIBE_(r_, type)                                                  \
    const ml_r_element ml_list[] = {__VA_ARGS__};                           \
    _Static_assert(sizeof ml_list == sizeof(type),                          \
                   "ml_matrix needs one value for each element");           \
    type ml_r_value = ml_zero(type);                                        \
    ML_EACH_(r_) ml_r_value[ml_i][ml_j] = ml_list[ml_i * ml_r_cols + ml_j]; \
    ml_r_value;                                                             \
  })

// A matrix from a C array with two axes, and the reverse.
#define ml_load(type, array)                                        \
  __extension__({                                                   \
    ML_IN_ANY_(a_, array)                                           \
    ML_BUILD_(type, ml_zero(type))                                  \
    ML_SAME_SHAPE_(a_, r_)                                          \
    ML_EACH_(r_) ml_r_value[ml_i][ml_j] = ML_CELL_(a_, ml_i, ml_j); \
    ml_r_value;                                                     \
  })

#define ml_store(array, m)                                          \
  __extension__({                                                   \
    ML_IN_ANY_(a_, array)                                           \
    ML_IN_ANY_(r_, m)                                               \
    ML_SAME_SHAPE_(a_, r_)                                          \
    ML_EACH_(r_) ML_CELL_(a_, ml_i, ml_j) = ml_r_value[ml_i][ml_j]; \
  })

// The block of `m` whose first element is (`row`, `col`). It must lie within
// `m`.
#define ml_block(type, m, row, col)                                      \
  __extension__({                                                        \
    ML_IN_ANY_(a_, m)                                                    \
    ML_CORNER_(row, col)                                                 \
    ML_BUILD_(type, ml_zero(type))                                       \
    ML_FITS_(r_, a_)                                                     \
    ML_EACH_(r_)                                                         \
      ml_r_value[ml_i][ml_j] = ml_a_value[ml_row + ml_i][ml_col + ml_j]; \
    ml_r_value;                                                          \
  })

#define ml_set_block(m, row, col, block)                                  \
  __extension__({                                                         \
    ML_IN_ANY_(r_, block)                                                 \
    ML_CORNER_(row, col)                                                  \
    ML_DESCRIBE_(a_, m)                                                   \
    ML_FITS_(r_, a_)                                                      \
    ml_a_type* ml_whole = &(m);                                           \
    ML_EACH_(r_)                                                          \
      (*ml_whole)[ml_row + ml_i][ml_col + ml_j] = ml_r_value[ml_i][ml_j]; \
  })

// The diagonal of `m` as a column, and the square matrix with a given diagonal.
#define ml_diagonal(m)                                                  \
  __extension__({                                                       \
    ML_IN_ANY_(a_, m)                                                   \
    typedef ML_MATRIX(ml_a_element,                                     \
                      ml_a_rows < ml_a_cols ? ml_a_rows : ml_a_cols, 1) \
        ml_column;                                                      \
    ML_BUILD_(ml_column, ml_zero(ml_column))                            \
    ML_EACH_(r_) ml_r_value[ml_i][0] = ml_a_value[ml_i][ml_i];          \
    ml_r_value;                                                         \
  })

#define ml_diag(v)                                                   \
  __extension__({                                                    \
    ML_IN_ANY_(a_, v)                                                \
    _Static_assert(ml_a_rows == 1 || ml_a_cols == 1,                 \
                   "ml_diag needs a row or a column");               \
    typedef ML_MATRIX(ml_a_element, ml_a_size, ml_a_size) ml_square; \
    ml_square ml_r_value = ml_zero(ml_square);                       \
    ML_EACH_(a_)                                                     \
      ml_r_value[ml_i + ml_j][ml_i + ml_j] = ml_a_value[ml_i][ml_j]; \
    ml_r_value;                                                      \
  })

#define ml_trace(m)                                                  \
  __extension__({                                                    \
    ML_IN_ANY_(a_, m)                                                \
    ml_a_element ml_sum = 0;                                         \
    for (int ml_i = 0; ml_i < ml_a_rows && ml_i < ml_a_cols; ++ml_i) \
      ml_sum += ml_a_value[ml_i][ml_i];                              \
    ml_sum;                                                          \
  })

#define ml_transpose(m) __builtin_matrix_transpose(m)

#define ml_neg(m)                    \
  __extension__({                    \
    ML_IN_ANY_(a_, m)                \
    (ml_a_element)(-1) * ml_a_value; \
  })

// The sum of the products of corresponding elements, in any order. These two
// take arrays too, and a row may meet a column.
#define ml_dot(a, b)                                                      \
  __extension__({                                                         \
    ML_IN_ANY_(a_, a)                                                     \
    ML_IN_ANY_(b_, b)                                                     \
    ML_SAME_ELEMENT_(a_, b_)                                              \
    _Static_assert(                                                       \
        ml_a_size == (int)ml_b_size && ml_a_size > 0 &&                   \
            (((ml_a_rows == 1 || ml_a_cols == 1) &&                       \
              (ml_b_rows == 1 || ml_b_cols == 1)) ||                      \
             (ml_a_rows == (int)ml_b_rows &&                              \
              ml_a_layout == (int)ml_b_layout)),                          \
        "ml_dot needs two vectors of one length, or two matrices of one " \
        "shape and kind");                                                \
    ML_FLAT_(a_)                                                          \
    ML_FLAT_(b_)                                                          \
    ML_INNER_(ml_a_flat, ml_b_flat);                                      \
  })

// The 2-norm of a vector, or Frobenius's of a matrix. It neither overflows nor
// underflows on the way.
#define ml_norm(m)                                                             \
  __extension__({                                                              \
    ML_IN_(a_, m)                                                              \
    ML_FLAT_(a_)                                                               \
    const ml_a_element ml_huge = sizeof(ml_a_element) == 8 ? 0x1p600 : 0x1p90; \
    ml_a_element ml_scale = 1, ml_sum = ML_INNER_(ml_a_flat, ml_a_flat);       \
    if (__builtin_expect(!(ml_sum < ml_huge && ml_sum > 1 / ml_huge), 0)) {    \
      ml_scale = ml_sum < 1 ? 1 / ml_huge : ml_huge;                           \
      ml_a_flat *= 1 / ml_scale;                                               \
      ml_sum = ML_INNER_(ml_a_flat, ml_a_flat);                                \
    }                                                                          \
    __builtin_elementwise_sqrt(ml_sum) * ml_scale;                             \
  })

#endif  // MATLOWER_LINALG_H_
