// Times a 128x128x128 int8 product as emulated tile code and as a matrix
// expression, and checks both. docs/amx.md has the command.

#include <immintrin.h>
#include <stdio.h>
#include <time.h>

#include "operands.h"

typedef signed char Signed __attribute__((matrix_type(kSize, kSize)));
typedef unsigned char Unsigned __attribute__((matrix_type(kSize, kSize)));
typedef int Sums __attribute__((matrix_type(kSize, kSize)));

static unsigned char unpacked[kSize][kSize];

__attribute__((noinline)) static void with_matrices(void) {
  *(Sums*)c = (Sums)(*(Unsigned*)unpacked) * (Sums)(*(Signed*)a);
}

__attribute__((noinline)) static void with_tiles(void) {
  for (int i = 0; i < kSize; i += 16) {
    for (int j = 0; j < kSize; j += 16) {
      __tile1024i sums = {16, 64}, left = {16, 64}, right = {16, 64};
      for (int p = 0; p < kSize; p += 64) {
        __tile_loadd(&left, &a[i][p], sizeof a[0]);
        __tile_loadd(&right, b[p / 4][j], sizeof b[0]);
        __tile_dpbsud(&sums, left, right);
      }
      __tile_stored(&c[i][j], sizeof c[0], sums);
    }
  }
}

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main(void) {
  void (*const products[])(void) = {with_matrices, with_tiles};
  double best[] = {1e9, 1e9};
  fill_operands();
  for (int p = 0; p < kSize; p++) {
    for (int j = 0; j < kSize; j++) unpacked[p][j] = b[p / 4][j][p % 4];
  }
  for (int run = 0; run < 1000; run++) {
    const double start = microseconds();
    products[run % 2]();
    const double time = microseconds() - start;
    if (time < best[run % 2]) best[run % 2] = time;
    if (run < 2 && !is_product(kSize, kSize, kSize)) return 1;
  }
  printf("matrices %.1f us, emulated tiles %.1f us, ratio %.2f\n", best[0],
         best[1], best[1] / best[0]);
  return 0;
}
