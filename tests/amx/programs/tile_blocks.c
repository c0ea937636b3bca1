// The usual AMX kernel: four accumulators that stay in their registers while k
// runs. Tiles are used only if Linux permits.

#include <immintrin.h>

#include "operands.h"

__attribute__((noinline)) static void multiply(int has_tiles, int k) {
  if (!has_tiles) {
    for (int i = 0; i < kSize * kSize * k; i++) {
      const int row = i / k / kSize, col = i / k % kSize, p = i % k;
      c[row][col] += a[row][p] * b[p / 4][col][p % 4];
    }
    return;
  }
  for (int i = 0; i < kSize; i += 32) {
    for (int j = 0; j < kSize; j += 32) {
      __tile1024i c00 = {16, 64}, c01 = {16, 64}, c10 = {16, 64},
                  c11 = {16, 64};
      for (int p = 0; p < k; p += 64) {
        __tile1024i a0 = {16, 64}, a1 = {16, 64}, b0 = {16, 64}, b1 = {16, 64};
        __tile_loadd(&a0, &a[i][p], sizeof a[0]);
        __tile_loadd(&a1, &a[i + 16][p], sizeof a[0]);
        __tile_loadd(&b0, b[p / 4][j], sizeof b[0]);
        __tile_loadd(&b1, b[p / 4][j + 16], sizeof b[0]);
        __tile_dpbsud(&c00, a0, b0);
        __tile_dpbsud(&c01, a0, b1);
        __tile_dpbsud(&c10, a1, b0);
        __tile_dpbsud(&c11, a1, b1);
      }
      __tile_stored(&c[i][j], sizeof c[0], c00);
      __tile_stored(&c[i][j + 16], sizeof c[0], c01);
      __tile_stored(&c[i + 16][j], sizeof c[0], c10);
      __tile_stored(&c[i + 16][j + 16], sizeof c[0], c11);
    }
  }
}

int main(int argc, char** argv) {
  (void)argv;
  fill_operands();
  multiply(may_use_tiles(), kSize * argc);
  return !is_product(kSize, kSize, kSize);
}
