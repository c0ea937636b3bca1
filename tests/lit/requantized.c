// A layer's narrowed output gets a dot-product kernel in the next layer, though LLVM has folded its casts away.
// RUN: %clang -O2 -Rpass=matlower %s -o %t 2>&1 | FileCheck %s
// RUN: %t

// CHECK-COUNT-4: pmaddwd kernel

#define MATRIX(rows, cols) __attribute__((matrix_type(rows, cols)))
enum { N = 10 };
typedef signed char Signed MATRIX(N, N);
typedef unsigned char Unsigned MATRIX(N, N);
typedef short Short MATRIX(N, N);
typedef int Wide MATRIX(N, N);

__attribute__((noinline)) void layers(Wide* out, const Signed* weights, const Signed* x) {
  Wide w = (Wide)*weights;
  Wide first = (Wide)(Signed)(w * (Wide)*x / 3);
  Wide second = (Wide)(Unsigned)(w * first / 3);
  *out = w * (Wide)(Short)(w * second);
}

static void multiply(int* x, const signed char* w) {
  int y[N * N] = {0};
  for (int at = 0; at < N * N; at++)
    for (int k = 0; k < N; k++) y[at] += w[at % N + k * N] * x[k + at / N * N];
  for (int at = 0; at < N * N; at++) x[at] = y[at];
}

static int wrap(int value) { return ((value + 128) & 255) - 128; }

int main(void) {
  signed char w[N * N], x[N * N];
  int got[N * N], want[N * N];
  for (int at = 0; at < N * N; at++) {
    w[at] = (signed char)(at * at);
    want[at] = wrap(at * 37);
    x[at] = (signed char)want[at];
  }
  layers((Wide*)got, (Signed*)w, (Signed*)x);
  multiply(want, w);
  for (int at = 0; at < N * N; at++) want[at] = wrap(want[at] / 3);
  multiply(want, w);
  for (int at = 0; at < N * N; at++) want[at] = (unsigned char)(want[at] / 3);
  multiply(want, w);
  for (int at = 0; at < N * N; at++) want[at] = (short)want[at];
  multiply(want, w);
  return __builtin_memcmp(got, want, sizeof got) != 0;
}
