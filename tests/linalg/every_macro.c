// Calls every macro of matlower/linalg.h, on matrix types, arrays and array
// parameters. It is both C and C++, and prints the checks that fail.
#include <math.h>
#include <stdio.h>

#include "matlower/linalg.h"

static int failures;

#define CHECK(condition) \
  if (!(condition)) failures += printf("line %d: %s\n", __LINE__, #condition)

#define T ml_transpose
#define CLOSE(a, b) (ml_norm((a) - (b)) <= 100 * EPSILON * ml_norm(b))

#ifndef REAL
#define REAL double
#define SIZE 3
#endif

typedef REAL Real;
#define EPSILON (sizeof(Real) == 8 ? 2.3e-16 : 1.2e-7)

enum { N = SIZE, M = N + 2, K = 3 };
typedef ML_MATRIX(Real, N, N) Square;
typedef ML_MATRIX(Real, N, 1) Column;
typedef ML_MATRIX(Real, N, K) Sides;
typedef ML_MATRIX(Real, M, N) Tall;
typedef ML_MATRIX(Real, M, M) Large;
typedef ML_MATRIX(Real, 2, 3) Small;

// The compiler must not see the values.
static volatile unsigned seed = 1;

#define RANDOM(type)                                   \
  __extension__({                                      \
    type random = ml_zero(type);                       \
    for (int i = 0; i < ml_rows(type); ++i) {          \
      for (int j = 0; j < ml_cols(random); ++j) {      \
        seed = seed * 1664525 + 1013904223;            \
        random[i][j] = (Real)(seed >> 16) / 32768 - 1; \
      }                                                \
    }                                                  \
    random;                                            \
  })

static void helpers(void) {
  typedef ML_MATRIX(Real, 2, 2) Pair;
  typedef ML_MATRIX(Real, 1, 2) Row;
  typedef ML_MATRIX(int, 2, 2) Integers;
  const Small m = ml_matrix(Small, 1, 2, 3, 4, 5, 6);
  CHECK(ml_rows(m) == 2 && ml_cols(Small) == 3 && m[0][2] == 3 && m[1][0] == 4);
  CHECK(ml_norm(ml_zero(Small)) == 0 && ml_trace(ml_identity(Tall)) == N);
  CHECK(ml_norm(ml_identity(Small) - ml_matrix(Small, 1, 0, 0, 0, 1, 0)) == 0);
  CHECK(ml_norm(ml_block(Pair, m, 0, 1) - ml_matrix(Pair, 2, 3, 5, 6)) == 0);
  CHECK(ml_norm(ml_diag(ml_diagonal(m)) - ml_matrix(Pair, 1, 0, 0, 5)) == 0);
  CHECK(ml_diag(ml_matrix(Row, 7, 8))[1][1] == 8);
  CHECK(ml_neg(m)[1][2] == -6 && signbit(ml_neg(ml_zero(Pair))[0][1]));
  CHECK(ml_dot(m, ml_neg(m + m)) == -182);
  CHECK(ml_trace(ml_neg(ml_matrix(Integers, 1, 2, 3, 4))) == -5);

  Small changed[2] = {m, m};
  int uses = 0;
  ml_set_block(changed[uses++], 1, 1, ml_matrix(Row, 8, 9));
  CHECK(uses == 1 && changed[0][1][2] == 9 && changed[0][0][2] == 3);
  CHECK(ml_block(Row, changed[--uses], 1, 0)[0][1] == 8 && uses == 0);

  Real array[2][3], vector[2] = {3, 4};
  ml_store(array, m);
  CHECK(array[1][0] == 4 && ml_norm(ml_load(Small, array) - m) == 0);
  CHECK(ml_norm(vector) == 5 && ml_dot(vector, ml_matrix(Row, 2, 1)) == 10);
  const Real huge = sizeof(Real) == 8 ? 0x1p1000 : 0x1p120;
  CHECK(ml_norm(ml_matrix(Row, 3, 4) * huge) == 5 * huge);
  CHECK(ml_norm(ml_matrix(Row, 3, 4) / huge) == 5 / huge);
  CHECK(isinf(ml_norm(m * (Real)INFINITY)) && isnan(ml_norm(m * (Real)NAN)));
}

static void systems(void) {
  const Square eye = ml_identity(Square), a = RANDOM(Square) + (Real)N * eye;
  const Square definite = a * T(a);
  const Sides b = RANDOM(Sides);
  Square f, inverse;
  Sides x;
  int pivots[N];

  CHECK(ml_cholesky(f, a * T(a)) == 0 && CLOSE(f * T(f), definite));
  CHECK(f[0][N - 1] == 0 && f[N - 1][0] != 0);
  CHECK(ml_cholesky_solve(x, f, b) == 0 && CLOSE(definite * x, b));
  CHECK(ml_triangular_solve(x, f, b) == 0 && CLOSE(f * x, b));
  CHECK(ml_triangular_solve(x, T(f), b, ML_UPPER | ML_TRANSPOSED) == 0 &&
        CLOSE(f * x, b));
  CHECK(ml_cholesky(f, definite, ML_UPPER) == 0 && CLOSE(T(f) * f, definite));
  CHECK(ml_cholesky_solve(x, f, b, ML_UPPER) == 0 && CLOSE(definite * x, b));
  CHECK(ml_triangular_solve(x, (Real)0 * eye, b, ML_UNIT) == 0 && CLOSE(x, b));

  CHECK(ml_solve(x, a, b) == 0 && CLOSE(a * x, b));
  CHECK(ml_inverse(inverse, a) == 0 && CLOSE(a * inverse, eye));
  CHECK(ml_lu(f, pivots, a) == 0);
  CHECK(ml_lu_solve(x, f, pivots, b) == 0 && CLOSE(a * x, b));
  CHECK(ml_lu_solve(x, f, pivots, b, ML_TRANSPOSED) == 0 && CLOSE(T(a) * x, b));
  CHECK(fabs(ml_det(a) * ml_det(inverse) - 1) < 100 * EPSILON);
  int sign = 0;
  Square flipped = (Real)1e30 * eye;
  flipped[0][0] = -1e30;
  CHECK(fabs(ml_slogdet(sign, flipped) / (N * log(1e30)) - 1) < 10 * EPSILON &&
        sign == -1);

  // Each status names the place of the failure.
  Square singular = eye;
  singular[1][1] = 0;
  CHECK(ml_cholesky(f, singular) == 2 && ml_solve(x, singular, b) == 2);
  CHECK(ml_inverse(f, singular) == 2 && ml_lu(f, pivots, singular) == 2);
  CHECK(ml_lu_solve(x, f, pivots, b) == 2);
  CHECK(ml_triangular_solve(x, singular, b) == 2 && ml_det(singular) == 0);
  singular[0][1] = singular[1][0] = 1;
  singular[1][1] = 1 + (Real)EPSILON;
  CHECK(ml_solve(x, singular, b) == 2 && ml_det(singular) == 0);
  CHECK(ml_solve(x, singular, b, ML_EXACT) == 0 &&
        ml_det(singular, ML_EXACT) > 0);
}

static void decompositions(void) {
  const Tall a = RANDOM(Tall);
  const Square gram = T(a) * a;
  Tall thin, r, packed;
  Large full;
  Square square, vt;
  Column values, again;

  CHECK(ml_qr(thin, square, a) == 0 && CLOSE(thin * square, a));
  CHECK(ml_qr(full, r, a) == 0 && CLOSE(full * r, a));
  CHECK(ml_qr_r(vt, a) == 0 && CLOSE(vt, square));
  CHECK(ml_qr_packed(packed, values, a) == 0);
  CHECK(CLOSE(ml_diagonal(packed), ml_diagonal(r)) && values[0][0] >= 1);

  CHECK(ml_eigh(values, square, gram) == 0);
  CHECK(CLOSE(square * ml_diag(values) * T(square), gram));
  CHECK(ml_eigvalsh(again, gram, ML_UPPER) == 0 && CLOSE(again, values));
  CHECK(ml_svd(thin, values, vt, a) == 0 &&
        CLOSE(thin * ml_diag(values) * vt, a));
  CHECK(ml_svd(full, values, vt, a) == 0 &&
        CLOSE(T(full) * full, ml_identity(Large)));
  CHECK(ml_svdvals(again, T(a)) == 0 && CLOSE(again, values));
  CHECK(ml_svdvals(again, a * (Real)NAN) == 1 && isnan(again[0][0]));
  CHECK(ml_eigvalsh(again, gram * (Real)INFINITY) == 1);

  const Square any = RANDOM(Square), skew = any - T(any);
  CHECK(ml_expm(square, skew) == 0 &&
        CLOSE(square * T(square), ml_identity(Square)));
  CHECK(CLOSE(square * skew, skew * square) && !CLOSE(square, T(square)));
}

// These are pointers, which have no rows of their own.
static int solve_in_place(Real a[N][N], Real* __restrict b) {
  return ml_solve(b, a, b);
}

static void arrays(void) {
  const Square a = RANDOM(Square) + (Real)N * ml_identity(Square);
  const Column b = RANDOM(Column);
  const Tall tall = RANDOM(Tall);
  Real stack[2][N][N], x[N], plain[M][N], q[M][N];
  Square mixed;

  ml_store(stack[0], a);
  ml_store(x, b);
  CHECK(solve_in_place(stack[0], x) == 0 && CLOSE(a * ml_load(Column, x), b));
  // Arrays lie by rows, whichever way the matrix types beside them do.
  int next = 0;
  CHECK(ml_inverse(mixed, stack[next++]) == 0 && next == 1);
  CHECK(CLOSE(mixed * a, ml_identity(Square)));
  CHECK(ml_inverse(stack[next++], mixed) == 0 && next == 2);
  CHECK(CLOSE(ml_load(Square, stack[1]), a));
  CHECK(ml_inverse(stack[1], stack[1]) == 0 &&
        CLOSE(ml_load(Square, stack[1]), mixed));
  ml_store(plain, tall);
  CHECK(ml_qr(q, mixed, plain) == 0 && CLOSE(ml_load(Tall, q) * mixed, tall));
}

// A library's own matrices: blocks of a larger one, at a stride.
static void strided(long stride) {
  const Square a = RANDOM(Square) + (Real)N * ml_identity(Square);
  Real whole[2 * N][2 * N] = {{0}};
  for (int i = 0; i < N * N; ++i) whole[i / N][i % N] = a[i / N][i % N];
  CHECK(matlower_linalg_call(ML_HERE, "inverse", 0, sizeof(Real), whole, N, N,
                             stride, ML_BY_ROWS, &whole[N][N], N, N, 2 * N,
                             ML_BY_COLUMNS) == 0);
  typedef ML_MATRIX(Real, 2 * N, 2 * N) Whole;
  const Whole all = ml_load(Whole, whole);
  CHECK(CLOSE(T(ml_block(Square, all, N, N)) * a, ml_identity(Square)));
  CHECK(ml_norm(ml_block(Square, all, 0, N)) +
            ml_norm(ml_block(Square, all, N, 0)) ==
        0);
}

#ifdef __cplusplus
template<typename Element, int kRows> static Element determinant(
    const Element (&a)[kRows][kRows]) {
  return ml_det(a);
}

template<typename Matrix> static int invert(Matrix& a) {
  return ml_inverse(a, a + ml_zero(Matrix));
}

static void templates() {
  const Real a[2][2] = {{1, 2}, {3, 4}};
  Square twice = (Real)2 * ml_identity(Square);
  CHECK(determinant(a) == -2 && invert(twice) == 0 && twice[1][1] == 0.5);
}
#endif

int main(void) {
  helpers();
  systems();
  decompositions();
  arrays();
  strided(2 * N + (seed == 0));
#ifdef __cplusplus
  templates();
#endif
  return failures != 0;
}
