// Winograd's F(4x4, 3x3) convolution on a row of tiles: Y = A^T [U . (B^T d B)]
// A, where . multiplies element by element.
#include "../harness.h"

enum { TILES = 32 };
typedef float Tile MATRIX(6, 6);
typedef float Reduction MATRIX(6, 4);
typedef float Output MATRIX(4, 4);

KERNEL void convolve(Output* y, const Tile* d, const Tile* u, const Tile* b,
                     const Reduction* a) {
  for (int t = 0; t < TILES; t++) {
    Tile v = __builtin_matrix_transpose(*b) * d[t] * *b;
    for (int j = 0; j < 6; j++)
      for (int i = 0; i < 6; i++) v[i][j] *= (*u)[i][j];
    y[t] = __builtin_matrix_transpose(*a) * v * *a;
  }
}

static Tile d[TILES], u, b;
static Reduction a;
static Output y[TILES];

static void run(void) { convolve(y, d, &u, &b, &a); }

int main(int argc, char** argv) {
  fill_f32(d, sizeof d, -1, 1);
  fill_f32(&u, sizeof u, -1, 1);
  fill_f32(&b, sizeof b, -1, 1);
  fill_f32(&a, sizeof a, -1, 1);
  run();
  int ok = 1;
  Ref weights = ref_f32(&u, 6, 6);
  for (int t = 0; t < TILES; t++) {
    Ref v =
        ref_sandwich(ref_transpose(ref_f32(&b, 6, 6)), ref_f32(&d[t], 6, 6));
    FOR_EACH(v, i, j) AT(v, i, j) *= AT(weights, i, j);
    ok &= matches_f32("y", &y[t],
                      ref_sandwich(ref_transpose(ref_f32(&a, 6, 4)), v));
  }
  return finish(ok, argc, run);
}
