// Products of any size, written with clang's __tile1024i. Shapes change from
// one block to the next, and an accumulator lives across a call.

#include <immintrin.h>
#include <stdlib.h>

#include "operands.h"

static int smaller(int a, int b) { return a < b ? a : b; }

__attribute__((noinline)) static void any_size(int m, int n, int k) {
  for (int i = 0; i < m; i += 16) {
    for (int j = 0; j < n; j += 16) {
      const short rows = smaller(16, m - i), width = 4 * smaller(16, n - j);
      __tile1024i sums = {rows, width};
      __tile_zero(&sums);
      for (int p = 0; p < k; p += 64) {
        const short depth = smaller(64, k - p);
        __tile1024i left = {rows, depth}, right = {depth / 4, width};
        __tile_loadd(&left, &a[i][p], sizeof a[0]);
        __tile_stream_loadd(&right, b[p / 4][j], sizeof b[0]);
        __tile_dpbsud(&sums, left, right);
      }
      __tile_stored(&c[i][j], sizeof c[0], sums);
    }
  }
}

// The tiles are in the caller's memory, and so are their shapes.
__attribute__((noinline)) static void add_step(__tile1024i* sums, int p) {
  __tile1024i left = {sums->row, 8}, right = {2, sums->col};
  __tile_loadd(&left, &a[0][p], sizeof a[0]);
  __tile_loadd(&right, b[p / 4], sizeof b[0]);
  __tile_dpbsud(sums, left, right);
}

__attribute__((noinline)) static void through_calls(int k) {
  __tile1024i sums = {5, 28};
  for (int p = 0; p < k; p += 8) add_step(&sums, p);
  __tile_stored(c, sizeof c[0], sums);
}

int main(int argc, char** argv) {
  (void)argv;
  if (!may_use_tiles()) return 2;
  fill_operands();
  any_size(36 + argc, 50, 100);
  if (!is_product(37, 50, 100)) return 1;
  through_calls(23 + argc);
  return !is_product(5, 7, 24);
}
