// Element loops over an N x N matrix behind a restrict pointer. Set the size
// with -DN=...
#include "../harness.h"

#ifndef N
#define N 16
#endif
typedef float Square MATRIX(N, N);

// Blends the outer product of u and v into m. Repeated calls converge.
KERNEL void blend_outer(Square* restrict m, const float* restrict u,
                        const float* restrict v) {
  for (int j = 0; j < N; j++)
    for (int i = 0; i < N; i++) (*m)[i][j] = 0.5f * (*m)[i][j] + u[i] * v[j];
}

static Square m;
static float u[N], v[N];

static void run(void) { blend_outer(&m, u, v); }

int main(int argc, char** argv) {
  fill_f32(&m, sizeof m, -1, 1);
  fill_f32(u, sizeof u, 0.5, 1.5);
  fill_f32(v, sizeof v, 0.5, 1.5);
  Ref want = ref_add(ref_scale(ref_f32(&m, N, N), 0.5),
                     ref_mul(ref_f32(u, N, 1), ref_f32(v, 1, N)));
  run();
  return finish(matches_f32("m", &m, want), argc, run);
}
