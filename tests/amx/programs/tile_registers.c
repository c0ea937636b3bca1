// Named registers, configured in one function and used in others, by two
// threads that take turns with different shapes.

#include <immintrin.h>
#include <pthread.h>
#include <string.h>

#include "operands.h"

struct Config {
  unsigned char palette, reserved[15];
  unsigned short bytes[16];
  unsigned char rows[16];
};

__attribute__((noinline)) static struct Config configure(int m, int n, int k) {
  const struct Config config = {
      .palette = 1, .bytes = {4 * n, k, 4 * n}, .rows = {m, m, k / 4}};
  _tile_loadconfig(&config);
  return config;
}

__attribute__((noinline)) static void accumulate(int p) {
  _tile_loadd(1, &a[0][p], sizeof a[0]);
  _tile_loadd(2, b[p / 4], sizeof b[0]);
  _tile_dpbsud(0, 1, 2);
}

static void* other_thread(void* is_right) {
  configure(16, 16, 64);
  accumulate(0);
  accumulate(64);
  _tile_stored(0, c, sizeof c[0]);
  _tile_release();
  *(int*)is_right = is_product(16, 16, 128);
  return NULL;
}

int main(void) {
  if (!may_use_tiles()) return 2;
  fill_operands();
  const struct Config config = configure(3, 5, 12);
  accumulate(0);

  int is_right = 0;
  pthread_t thread;
  pthread_create(&thread, NULL, other_thread, &is_right);
  pthread_join(thread, NULL);

  accumulate(12);
  _tile_stored(0, c, sizeof c[0]);
  struct Config stored;
  _tile_storeconfig(&stored);
  is_right &= is_product(3, 5, 24) && !memcmp(&stored, &config, sizeof stored);
  _tile_release();
  _tile_storeconfig(&stored);
  return !is_right || stored.palette != 0;
}
