// Reads a matrix whose columns run down through memory, as a bottom-up image's
// do, while results are stored over it. Exits 0 when right.
#include <string.h>

enum { N = 20, SIZE = 3000, FIRST = 1500, TRIPS = 5 };
typedef unsigned Large __attribute__((matrix_type(N, N)));
typedef unsigned Small __attribute__((matrix_type(2, 2)));

__attribute__((noinline)) void once(unsigned* out, const unsigned* in,
                                    long stride) {
  Large a = __builtin_matrix_column_major_load(in, N, N, stride);
  *(Large*)out = a * a;
}

__attribute__((noinline)) void in_a_loop(unsigned* out, const unsigned* in,
                                         long stride, int trips) {
  for (int i = 0; i < trips; i++) {
    Small a = __builtin_matrix_column_major_load(in, 2, 2, stride);
    ((Small*)out)[i] = a * a;
  }
}

static void square(unsigned* out, const unsigned* in, int n, long stride) {
  unsigned result[N * N] = {0};
  for (int at = 0; at < n * n; at++) {
    for (int k = 0; k < n; k++)
      result[at] += in[at % n + k * stride] * in[k + at / n * stride];
  }
  memcpy(out, result, sizeof *out * n * n);
}

static unsigned got[SIZE], want[SIZE];

int main(void) {
  for (int out = FIRST - 900; out < FIRST + 30; out += 3) {
    for (unsigned i = 0; i < SIZE; i++) got[i] = want[i] = i * i + 1;
    in_a_loop(got + out, got + FIRST, -100, TRIPS);
    for (int i = 0; i < TRIPS; i++)
      square(want + out + 4 * i, want + FIRST, 2, -100);
    once(got + out, got + FIRST, -N);
    square(want + out, want + FIRST, N, -N);
    if (memcmp(got, want, sizeof got) != 0) return 1;
  }
  return 0;
}
