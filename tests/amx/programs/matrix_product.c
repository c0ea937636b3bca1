// A 128x128x128 product in clang's matrix types, which asks for nothing.
// With an argument, the program has tiles of its own in use around it.

#include <errno.h>
#include <immintrin.h>

#include "operands.h"

typedef signed char Signed __attribute__((matrix_type(kSize, kSize)));
typedef unsigned char Unsigned __attribute__((matrix_type(kSize, kSize)));
typedef int Sums __attribute__((matrix_type(kSize, kSize)));

static unsigned char unpacked[kSize][kSize];

// C's arrays are the transposes of column-major matrices.
__attribute__((noinline)) void multiply(Sums* out, Unsigned* x, Signed* y) {
  *out = (Sums)*x * (Sums)*y;
}

static int multiplies(void) {
  errno = 0;
  multiply((Sums*)c, (Unsigned*)unpacked, (Signed*)a);
  return errno == 0 && is_product(kSize, kSize, kSize);
}

int main(int argc, char** argv) {
  (void)argv;
  fill_operands();
  for (int p = 0; p < kSize; p++) {
    for (int j = 0; j < kSize; j++) unpacked[p][j] = b[p / 4][j][p % 4];
  }
  if (argc == 1) return !multiplies();

  if (!may_use_tiles()) return 2;
  const unsigned char config[64] = {1, [16] = 4, [48] = 1};
  int kept = 42;
  _tile_loadconfig(config);
  _tile_loadd(0, &kept, 4);
  kept = 0;
  const int is_right = multiplies();
  _tile_stored(0, &kept, 4);
  return !is_right || kept != 42;
}
