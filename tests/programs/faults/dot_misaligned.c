// A dot product with a window that starts at an arbitrary element of an array.
// Exits 0 when right.
//
// Stock clang 22, -O2 -fenable-matrix: the special lowering of row times column
// gives the load the alignment of a whole vector, and the program dies of
// SIGSEGV on x86-64.
#include <stdio.h>

typedef int Row __attribute__((matrix_type(1, 8)));
typedef int Column __attribute__((matrix_type(8, 1)));

__attribute__((noinline)) int correlate(const int* window, const Column* taps) {
  Row samples = __builtin_matrix_column_major_load(window, 1, 8, 1);
  return (samples * *taps)[0][0];
}

static _Alignas(32) int signal[9] = {0, 1, 2, 3, 4, 5, 6, 7, 8};
static Column taps;

int main(void) {
  taps += 1;
  int got = correlate(signal + 1, &taps);
  if (got != 36) printf("got %d, want 36\n", got);
  return got != 36;
}
