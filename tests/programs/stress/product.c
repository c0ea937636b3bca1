// An N x N single-precision product. Set the size with -DN=...
#include "../harness.h"

#ifndef N
#define N 16
#endif
typedef float Square MATRIX(N, N);

KERNEL void product(Square* c, const Square* a, const Square* b) {
  *c = *a * *b;
}

static Square a, b, c;

static void run(void) { product(&c, &a, &b); }

int main(int argc, char** argv) {
  fill_f32(&a, sizeof a, -1, 1);
  fill_f32(&b, sizeof b, -1, 1);
  run();
  return finish(
      matches_f32("c", &c, ref_mul(ref_f32(&a, N, N), ref_f32(&b, N, N))), argc,
      run);
}
