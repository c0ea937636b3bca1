// Element-wise arithmetic on N x N matrices. The kernel contains no matrix
// intrinsic, only operations on very wide vectors. Set the size with -DN=...
#include "../harness.h"

#ifndef N
#define N 16
#endif
typedef float Square MATRIX(N, N);

KERNEL void combine(Square* out, const Square* a, float s, const Square* b,
                    const Square* c) {
  *out = *a * s + *b - *c;
}

static const float s = 1.7f;
static Square a, b, c, out;

static void run(void) { combine(&out, &a, s, &b, &c); }

int main(int argc, char** argv) {
  fill_f32(&a, sizeof a, -1, 1);
  fill_f32(&b, sizeof b, -1, 1);
  fill_f32(&c, sizeof c, -1, 1);
  run();
  Ref want =
      ref_sub(ref_add(ref_scale(ref_f32(&a, N, N), s), ref_f32(&b, N, N)),
              ref_f32(&c, N, N));
  return finish(matches_f32("out", &out, want), argc, run);
}
