// Computes on matrices in the %gs segment, which memcpy can't reach. Its base
// is zero on Linux, so they are ordinary variables. Exits 0 when right.
#include <stdint.h>

enum { N = 12 };
typedef double Square __attribute__((matrix_type(N, N)));

__attribute__((noinline)) void multiply(__seg_gs Square* c,
                                        const __seg_gs Square* a,
                                        const Square* b) {
  *c = *a * *b;
}

__attribute__((noinline)) void transpose(Square* c, const __seg_gs Square* a) {
  *c = __builtin_matrix_transpose(*a) + *a;
}

__attribute__((noinline)) void set(__seg_gs Square* a, int i, int j) {
  (*a)[i][j] = i + 2 * j;
}

__attribute__((noinline)) void clear(__seg_gs Square* a) {
  static const Square kZeros;
  *a = kZeros;
}

static Square x, twice;

int main(void) {
  __seg_gs Square* in_segment = (__seg_gs Square*)(uintptr_t)&x;
  for (int i = 0; i < N; i++) {
    twice[i][i] = 2;
    for (int j = 0; j < N; j++) set(in_segment, i, j);
  }
  multiply(in_segment, in_segment, &twice);
  transpose(&x, in_segment);
  for (int i = 0; i < N; i++) {
    for (int j = 0; j < N; j++) {
      if (x[i][j] != 6 * (i + j)) return 1;
    }
  }
  clear(in_segment);
  return x[N - 1][N - 1] != 0;
}
