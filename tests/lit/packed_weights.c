// int8 weights that are constant, or that a loop shares, are packed only once.
// RUN: %clang -O2 -march=native -Rpass=matlower %s -o %t 2>&1 | FileCheck %s
// RUN: %t
// RUN: %clang -O2 -Rpass=matlower %s -o %t 2>&1 | FileCheck %s
// RUN: %t

// CHECK-COUNT-2: left operand packed while compiling

#define MATRIX(rows, cols) __attribute__((matrix_type(rows, cols)))
enum { M = 37, K = 19, N = 3, STRIDE = 41 };
typedef signed char Inputs MATRIX(K, N);
typedef int WideInputs MATRIX(K, N);
typedef int WideWeights MATRIX(M, K);
typedef int Outputs MATRIX(M, N);

#define ONE(i) (signed char)((i) * (i) * 7 + (i))
#define FOUR(i) ONE(i), ONE((i) + 1), ONE((i) + 2), ONE((i) + 3)
#define SIXTEEN(i) FOUR(i), FOUR((i) + 4), FOUR((i) + 8), FOUR((i) + 12)
#define ROW(i) SIXTEEN(i), SIXTEEN((i) + 16), SIXTEEN((i) + 32), SIXTEEN((i) + 48)
#define ROWS(i) ROW(i), ROW((i) + 64), ROW((i) + 128), ROW((i) + 192)
static const signed char weights[] = {ROWS(0), ROWS(257), ROWS(515), ROWS(771)};

__attribute__((noinline)) void layers(Outputs* plain, Outputs* transposed,
                                      const Inputs* x) {
  signed char* w = (signed char*)weights;
  *plain = (WideWeights)__builtin_matrix_column_major_load(w + 5, M, K, STRIDE) *
           (WideInputs)*x;
  *transposed = (WideWeights)__builtin_matrix_transpose(
                    __builtin_matrix_column_major_load(w, K, M, K)) *
                (WideInputs)*x;
}

// CHECK: left operand packed ahead of the loop
__attribute__((noinline)) void batch(Outputs* restrict out, signed char* w, const Inputs* x, int count) {
  WideWeights wide = (WideWeights)__builtin_matrix_transpose(__builtin_matrix_column_major_load(w, K, M, K + 1));
  for (int i = 0; i < count; i++) out[i] = wide * (WideInputs)x[i];
}

// `down` and `across` are the steps between the weights that `y` should have used.
static int differs(Outputs y, const signed char* w, int down, int across, Inputs x) {
  for (int at = 0; at < M * N; at++) {
    int sum = 0;
    for (int k = 0; k < K; k++) sum += w[at % M * down + k * across] * x[k][at / M];
    if (sum != y[at % M][at / M]) return 1;
  }
  return 0;
}

int main(void) {
  Inputs x[2];
  Outputs y[4];
  for (int i = 0; i < 2 * K * N; i++) ((signed char*)x)[i] = (signed char)(i * 53);
  layers(&y[0], &y[1], x);
  batch(&y[2], (signed char*)weights, x, 2);
  return differs(y[0], weights + 5, 1, STRIDE, x[0]) || differs(y[1], weights, K, 1, x[0]) ||
         differs(y[2], weights, K + 1, 1, x[0]) || differs(y[3], weights, K + 1, 1, x[1]);
}
