// The one function through which C and C++ reach matlower's factorisations. The
// plugin replaces each call with code, so the function is defined nowhere.
//
// Programs use the macros of matlower/linalg.h. This file is for a library that
// has matrices of its own.

#ifndef MATLOWER_LINALG_CALL_H_
#define MATLOWER_LINALG_CALL_H_

#ifndef __clang__
#error "matlower's headers need clang 22, with the flags of `matlower --cflags`"
#endif

// Options, which may be combined with `|`.
enum {
  // The upper triangle is read or written, and not the lower.
  ML_UPPER = 1,
  // The system's matrix is the transpose of the one given.
  ML_TRANSPOSED = 2,
  // The diagonal counts as ones.
  ML_UNIT = 4,
  // Only a pivot of exactly zero is singular, and not one of rounding noise.
  ML_EXACT = 8
};

// Layouts. Clang's matrix types lie as -fmatrix-memory-layout says.
enum { ML_BY_COLUMNS, ML_BY_ROWS, ML_AS_MATRIX_TYPES };

#define ML_TEXT_(x) #x
#define ML_PLACE_(line) __FILE__ ":" ML_TEXT_(line)
// The place that an error message names.
#define ML_HERE ML_PLACE_(__LINE__)

// The arguments for a result that is not wanted.
#define ML_NOTHING (void*)0, 0L, 0L, 0L, ML_BY_COLUMNS

#ifdef __cplusplus
extern "C" {
#endif

// Runs `operation`, such as "solve", and returns its status. The manual lists
// each one's operands and results. For each of those, in order, five arguments
// follow:
//
//   pointer, rows, columns, stride, layout
//
// The stride is the number of elements from one row or column to the next, or 0
// if there are no gaps. Rows of 0 are taken from the other operands. All but
// the pointers and strides must be constants, even at -O0. Every operand is
// read before any result is written.
__attribute__((nothrow,
               error("matlower's plugin is missing: compile with the flags of "
                     "`matlower --cflags`"))) int
matlower_linalg_call(const char* place, const char* operation, int options,
                     int element_bytes, ...);

#ifdef __cplusplus
}
#endif

#endif  // MATLOWER_LINALG_CALL_H_
