// How the macros of matlower/linalg.h take their arguments apart. Nothing here
// is for programs to use.
//
// C has no templates, and both sides of a choice must compile. So each argument
// is paired with a stand-in of every kind that it is not. Most of these macros
// declare names that start with `ml_` and the prefix that they are given.

#ifndef MATLOWER_LINALG_TRAITS_H_
#define MATLOWER_LINALG_TRAITS_H_

#if !__has_extension(matrix_types)
#error \
    "matlower/linalg.h needs -fenable-matrix, one of the flags of `matlower --cflags`"
#endif

#pragma clang system_header

typedef float ml_stand_in_ __attribute__((matrix_type(1, 1)));

#ifdef __cplusplus
#define ML_AUTO_ auto
#else
#define ML_AUTO_ __auto_type
#endif
#define ML_IF_ __builtin_choose_expr
// An expression of the type of `x`, which is a type or an expression.
#define ML_VALUE_(x) (*(__typeof__(x)*)0)
// Arrays count as pointers here.
#define ML_IS_ARRAY_(x) \
  (__builtin_classify_type(x) == __builtin_classify_type((char*)0))

#define ML_SIZE_(m) (int)(sizeof(m) / sizeof((m)[0][0]))
// A matrix type tells its shape only through the sizes of products. Three of
// Newton's steps from this guess give the root of any such square.
#define ML_ROWS_SQUARED_(m) \
  (sizeof((m) * __builtin_matrix_transpose(m)) / sizeof((m)[0][0]))
#define ML_GUESS_(square) (1ULL << (64 - __builtin_clzll(square)) / 2)
#define ML_STEP_(x, square) (((x) + (square) / (x)) / 2)
#define ML_ROOT_(square) \
  (int)ML_STEP_(ML_STEP_(ML_STEP_(ML_GUESS_(square), square), square), square)

// Declares the type, element, rows, cols, size and layout of `x`. A pointer has
// no rows.
#define ML_DESCRIBE_(p, x)                                                    \
  typedef __typeof__(x) ml_##p##type;                                         \
  enum { ml_##p##is_array = ML_IS_ARRAY_(ML_VALUE_(ml_##p##type)) };          \
  typedef __typeof__(ML_IF_(ml_##p##is_array, ML_VALUE_(ml_stand_in_),        \
                            ML_VALUE_(ml_##p##type))) ml_##p##matrix;         \
  typedef __typeof__(ML_IF_(ml_##p##is_array, ML_VALUE_(ml_##p##type),        \
                            (float*)0)[0]) ml_##p##row;                       \
  enum { ml_##p##has_rows = ML_IS_ARRAY_(ML_VALUE_(ml_##p##row)) };           \
  typedef __typeof__(ML_IF_(ml_##p##has_rows, ML_VALUE_(ml_##p##row),         \
                            (ml_##p##row*)0)[0]) ml_##p##cell;                \
  typedef __typeof_unqual__(ML_IF_(ml_##p##is_array, ML_VALUE_(ml_##p##cell), \
                                   ML_VALUE_(ml_##p##matrix)[0][0]))          \
      ml_##p##element;                                                        \
  enum {                                                                      \
    ml_##p##is_pointer = _Generic(ml_##p##type,                               \
        ml_##p##row*: 1,                                                      \
        ml_##p##row* const: 1,                                                \
        ml_##p##row* __restrict: 1,                                           \
        ml_##p##row* const __restrict: 1,                                     \
        default: 0),                                                          \
    ml_##p##size = ml_##p##is_pointer ? 0                                     \
                                      : (int)(sizeof(ml_##p##type) /          \
                                              sizeof(ml_##p##element)),       \
    ml_##p##square = (int)ML_ROWS_SQUARED_(ML_VALUE_(ml_##p##matrix)),        \
    ml_##p##cols = ml_##p##is_array                                           \
                       ? (int)(sizeof(ml_##p##row) / sizeof(ml_##p##element)) \
                       : ml_##p##size / ML_ROOT_(ml_##p##square),             \
    ml_##p##rows = ml_##p##size / ml_##p##cols,                               \
    ml_##p##layout = ml_##p##is_array ? ML_BY_ROWS : ML_AS_MATRIX_TYPES       \
  };                                                                          \
  _Static_assert(                                                             \
      !ml_##p##has_rows ||                                                    \
          _Generic(ml_##p##row, ml_##p##cell[ml_##p##cols]: 1, default: 0),   \
      "an array of pointers is not a matrix");

#define ML_SAME_ELEMENT_(p, q)                                              \
  _Static_assert(_Generic(ml_##p##element, ml_##q##element: 1, default: 0), \
                 "the arguments must have one element type");
#define ML_IS_REAL_(p)                                                       \
  _Static_assert(_Generic(ml_##p##element, float: 1, double: 1, default: 0), \
                 "the elements must be floats or doubles");

// Evaluates an operand, to a copy of a matrix or a pointer into an array.
#define ML_IN_ANY_(p, x)                             \
  ML_AUTO_ ml_##p##value = (x);                      \
  ML_DESCRIBE_(p, x)                                 \
  __attribute__((unused)) const void* ml_##p##data = \
      ML_IF_(ml_##p##is_array, ml_##p##value, &ml_##p##value);
// The first operand has the prefix `a_`.
#define ML_IN_(p, x) \
  ML_IN_ANY_(p, x)   \
  ML_IS_REAL_(p) ML_SAME_ELEMENT_(p, a_)

#define ML_OUT_(p, x)                                                \
  ML_DESCRIBE_(p, x)                                                 \
  ML_SAME_ELEMENT_(p, a_)                                            \
  _Static_assert(                                                    \
      ML_IF_(ml_##p##is_array,                                       \
             _Generic(ml_##p##cell, ml_##p##element: 1, default: 0), \
             _Generic(ml_##p##type,                                  \
                 __typeof_unqual__(ml_##p##matrix): 1,               \
                 default: 0)),                                       \
      "a result must not be const");                                 \
  void* ml_##p##data = &ML_IF_(ml_##p##is_array,                     \
                               *ML_IF_(ml_##p##is_array, (x), (char*)0), (x));

#define ML_PIVOTS_(element, x)                                    \
  ML_DESCRIBE_(pivots_, x)                                        \
  _Static_assert(_Generic(ml_pivots_element, int: 1, default: 0), \
                 "the pivots must be an array of int");           \
  element* ml_pivots_data = (x);

#define ML_ARG_(p) \
  ml_##p##data, (long)ml_##p##rows, (long)ml_##p##cols, 0L, (int)ml_##p##layout
#define ML_SCALAR_(variable) &variable, 1L, 1L, 0L, ML_BY_COLUMNS

// The last operand, and the options that may follow it. Before C23, `...` must
// match at least one argument.
#define ML_PICK_FIRST_(first, ...) first
#define ML_PICK_SECOND_(first, second, ...) second
#define ML_FIRST_(...) ML_PICK_FIRST_(__VA_ARGS__, 0)
#define ML_OPTIONS_(...) (ML_PICK_SECOND_(__VA_ARGS__, 0, 0))

#define ML_RUN_(operation, options, ...)                                       \
  __extension__({                                                              \
    enum { ml_options = options };                                             \
    matlower_linalg_call(ML_HERE, operation, ml_options, sizeof(ml_a_element), \
                         __VA_ARGS__);                                         \
  })
#define ML_CALL_(operation, options, declarations, ...) \
  __extension__({ declarations ML_RUN_(operation, options, __VA_ARGS__); })
#define ML_SOLVE_(operation, options, x, a, b)                             \
  ML_CALL_(operation, options, ML_IN_(a_, a) ML_IN_(b_, b) ML_OUT_(x_, x), \
           ML_ARG_(a_), ML_ARG_(b_), ML_ARG_(x_))

// For the helpers, whose result has the prefix `r_`.
#define ML_BUILD_(type, initial) \
  ML_DESCRIBE_(r_, type)         \
  type ml_r_value = initial;
#define ML_EACH_(p)                               \
  for (int ml_j = 0; ml_j < ml_##p##cols; ++ml_j) \
    for (int ml_i = 0; ml_i < ml_##p##rows; ++ml_i)
#define ML_CELL_(p, i, j) \
  ML_IF_(ml_##p##has_rows, ml_##p##value[i], ml_##p##value + (i))[j]
#define ML_CORNER_(row, col) const long ml_row = (row), ml_col = (col);
#define ML_SAME_SHAPE_(p, q)                                         \
  _Static_assert(                                                    \
      ml_##p##is_array && ml_##p##cols == (int)ml_##q##cols &&       \
          (ml_##p##is_pointer || ml_##p##rows == (int)ml_##q##rows), \
      "the array must have the matrix's shape");
#define ML_FITS_(p, q)                                                        \
  _Static_assert(                                                             \
      ml_##p##rows <= (int)ml_##q##rows && ml_##p##cols <= (int)ml_##q##cols, \
      "the block is larger than the matrix");
// All the elements as one column.
#define ML_FLAT_(p)                                                   \
  _Static_assert(!ml_##p##is_pointer, "a pointer has no length");     \
  typedef ML_MATRIX(ml_##p##element, ml_##p##size, 1) ml_##p##column; \
  ml_##p##column ml_##p##flat;                                        \
  __builtin_memcpy(&ml_##p##flat, ml_##p##data, sizeof ml_##p##flat);
#define ML_INNER_(a, b)                                 \
  __extension__({                                       \
    _Pragma("clang fp reassociate(on) contract(fast)")( \
        __builtin_matrix_transpose(a) * b)[0][0];       \
  })

#endif  // MATLOWER_LINALG_TRAITS_H_
