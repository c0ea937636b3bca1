// Multiplies each matrix of a long array in place. Exits 0 when right.
//
// Stock clang 22, -O2 -fenable-matrix: fusion copies the operand that overlaps
// the result into an alloca inside the loop. The stack grows by one matrix per
// iteration, and the program dies of SIGSEGV with the usual 8 MiB limit.
#include <stdio.h>

enum { N = 16, COUNT = 10000 };
typedef double Square __attribute__((matrix_type(N, N)));

__attribute__((noinline)) void transform_all(Square* m, int count,
                                             const Square* x) {
  for (int i = 0; i < count; i++) m[i] = m[i] * *x;
}

static Square m[COUNT], x;

int main(void) {
  double* elements = (double*)m;
  for (int i = 0; i < COUNT * N * N; i++) elements[i] = 1;
  for (int i = 0; i < N * N; i++) ((double*)&x)[i] = 2;
  transform_all(m, COUNT, &x);
  for (int i = 0; i < COUNT * N * N; i++) {
    if (elements[i] != 2 * N) {
      printf("element %d: got %g, want %d\n", i, elements[i], 2 * N);
      return 1;
    }
  }
  return 0;
}
