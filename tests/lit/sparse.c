// Skipping an operand's zeros changes no bit, wherever an infinity is.
// RUN: %clang -O2 -march=native -ffp-contract=off -Rpass=matlower %s -o %t 2>&1 | FileCheck %s
// RUN: %t
// RUN: %clang -O2 -ffp-contract=off -Rpass=matlower %s -o %t 2>&1 | FileCheck %s
// RUN: %t
// RUN: %clang -O2 -ffast-math -Rpass=matlower %s -o %t 2>&1 | FileCheck %s --check-prefix=FAST

// FAST: nonzeros
// FAST-NOT: if all is finite

enum { N = 13, SIZE = N * N };
typedef double Matrix __attribute__((matrix_type(N, N)));
typedef double Block __attribute__((matrix_type(3, 3)));
typedef void Kernel(Matrix* out, const Matrix* x, double dt);

// The same elements for the kernels and for the reference.
#define SET_BANDS(set)                                          \
  _Pragma("unroll") for (int i = 0; i < N; i++) {               \
    set(i, i, 1);                                               \
    if (i + 3 < N) set(i, i + 3, dt);                           \
    if (i % 4 == 2) set(i, i - 2, -2);                          \
  }
#define IN_MATRIX(row, col, value) f[row][col] = value
#define IN_ARRAY(row, col, value) f[(row) + N * (col)] = value

__attribute__((always_inline)) static inline Matrix bands(double dt) {
  Matrix f = {};
  SET_BANDS(IN_MATRIX)
  return f;
}

// CHECK-DAG: sparse.c:[[@LINE+2]]:{{.*}} 26 nonzeros of the left operand if all is finite
__attribute__((noinline)) void left(Matrix* out, const Matrix* x, double dt) {
  *out = bands(dt) * *x;
}

// CHECK-DAG: sparse.c:[[@LINE+2]]:{{.*}} 26 nonzeros of the right operand if all is finite
__attribute__((noinline)) void right(Matrix* out, const Matrix* x, double dt) {
  *out = *x * bands(dt);
}

// An infinite dt makes NaNs of the zeros.
// CHECK-DAG: sparse.c:[[@LINE+2]]:{{.*}} 26 nonzeros of the right operand if all is finite
__attribute__((noinline)) void scaled(Matrix* out, const Matrix* x, double dt) {
  *out = *x * (bands(2) * dt);
}

// It stays in memory, where a loop and a block store fill it.
// CHECK-DAG: sparse.c:[[@LINE+7]]:{{.*}} 22 nonzeros of the right operand if all is finite
__attribute__((noinline)) void filled(Matrix* out, const Matrix* x, double dt) {
  Matrix f = {};
  Block block = {};
#pragma nounroll
  for (int i = 0; i < N; i++) f[i][i] = dt;
  __builtin_matrix_column_major_store(block + dt, (double*)&f + 2 + 7 * N, N);
  *out = *x * f;
}

static void multiply(double* out, const double* a, const double* b) {
  for (int at = 0; at < SIZE; at++) {
    out[at] = 0;
    for (int k = 0; k < N; k++) out[at] += a[at % N + N * k] * b[k + at / N * N];
  }
}

static void reference(Kernel* kernel, double* out, const double* x, double dt) {
  double f[SIZE] = {0};
  const double scale = dt;
  if (kernel == filled) {
    for (int i = 0; i < N; i++) IN_ARRAY(i, i, dt);
    for (int i = 0; i < 9; i++) IN_ARRAY(2 + i % 3, 7 + i / 3, dt);
  } else {
    if (kernel == scaled) dt = 2;
    SET_BANDS(IN_ARRAY)
    for (int at = 0; kernel == scaled && at < SIZE; at++) f[at] *= scale;
  }
  multiply(out, kernel == left ? f : x, kernel == left ? x : f);
}

// With `special` at `place` of the other operand, apart and then in place.
static int is_right(Kernel* kernel, double dt, int place, double special) {
  double x[SIZE], got[SIZE], want[SIZE];
  for (int at = 0; at < SIZE; at++) x[at] = at % 5 ? 1.0 / (at - 70.5) : -0.0;
  x[place] = special;
  reference(kernel, want, x, dt);
  kernel((Matrix*)got, (Matrix*)x, dt);
  kernel((Matrix*)x, (Matrix*)x, dt);
  for (int at = 0; at < 2 * SIZE; at++) {
    const double a = (at < SIZE ? got : x)[at % SIZE], b = want[at % SIZE];
    if (__builtin_isnan(b) ? !__builtin_isnan(a)
                           : a != b || __builtin_signbit(a) != __builtin_signbit(b))
      return 0;
  }
  return 1;
}

int main(void) {
  Kernel* kernels[] = {left, right, scaled, filled};
  const double specials[] = {0.3, __builtin_inf(), __builtin_nan(""), 1.7e308};
  for (int kernel = 0; kernel < 4; kernel++) {
    for (int i = 0; i < 16 * SIZE; i++) {
      if (!is_right(kernels[kernel], specials[i % 4], i / 16, specials[i / 4 % 4]))
        return 1 + kernel;
    }
  }
  return 0;
}
