// Takes a copy of a matrix, overwrites the original, then multiplies the copy.
// Exits 0 when right.
//
// Stock clang 22, -O2 -fenable-matrix: load-multiply-store fusion reads the
// operand at the product, after the overwrite, and silently gives a wrong
// result.
#include <stdio.h>

enum { N = 16 };
typedef double Square __attribute__((matrix_type(N, N)));

__attribute__((noinline)) void consume(Square* restrict out,
                                       Square* restrict pending,
                                       const Square* restrict x) {
  Square taken = *pending;
  *pending = (Square){};
  *out = taken * *x;
}

static Square out, pending, x;

int main(void) {
  for (int i = 0; i < N * N; i++) {
    ((double*)&pending)[i] = 1;
    ((double*)&x)[i] = 2;
  }
  consume(&out, &pending, &x);
  for (int i = 0; i < N * N; i++) {
    double got = ((double*)&out)[i];
    if (got != 2 * N) {
      printf("element %d: got %g, want %d\n", i, got, 2 * N);
      return 1;
    }
  }
  return 0;
}
