// A matrix inverse by the Newton-Schulz iteration, X = 2 X - X A X.
#include "../harness.h"

enum { N = 18, ITERATIONS = 4 };
typedef float Square MATRIX(N, N);

KERNEL void invert(Square* out, const Square* a, float scale, int iterations) {
  Square x = __builtin_matrix_transpose(*a) * scale;
  for (int i = 0; i < iterations; i++) x = x * 2.0f - x * *a * x;
  *out = x;
}

static const float scale = 0.125f;
static Square a, x;

static void run(void) { invert(&x, &a, scale, ITERATIONS); }

int main(int argc, char** argv) {
  fill_f32(&a, sizeof a, -0.1, 0.1);
  for (int i = 0; i < N; i++) a[i][i] += 2;
  Ref ra = ref_f32(&a, N, N), want = ref_scale(ref_transpose(ra), scale);
  for (int i = 0; i < ITERATIONS; i++)
    want = ref_sub(ref_scale(want, 2), ref_mul(ref_mul(want, ra), want));
  run();
  return finish(matches_f32("x", &x, want), argc, run);
}
