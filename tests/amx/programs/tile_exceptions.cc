// An accumulator that is live on the way into an exception handler.

#include <immintrin.h>

#include "operands.h"

__attribute__((noinline)) static void StopAt(int p, int limit) {
  if (p == limit) throw p;
}

int main(int argc, char** /*argv*/) {
  if (!may_use_tiles()) return 2;
  fill_operands();
  __tile1024i sums = {6, 40};
  try {
    for (int p = 0;; p += 16) {
      StopAt(p, 80 * argc);
      __tile1024i left = {6, 16};
      __tile1024i right = {4, 40};
      __tile_loadd(&left, &a[0][p], sizeof a[0]);
      __tile_loadd(&right, b[p / 4], sizeof b[0]);
      __tile_dpbsud(&sums, left, right);
      StopAt(-1, argc);
    }
  } catch (int) {
    __tile_stored(c, sizeof c[0], sums);
  }
  return !is_product(6, 10, 80);
}
