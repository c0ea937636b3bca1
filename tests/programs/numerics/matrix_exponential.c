// exp(A) by scaling and squaring, with a Taylor series in Horner's form.
#include "../harness.h"

enum { N = 11, TERMS = 8, SQUARINGS = 3 };
typedef double Square MATRIX(N, N);

KERNEL void exponential(Square* out, const Square* a) {
  Square scaled = *a * (1.0 / (1 << SQUARINGS));
  Square sum = scaled * (1.0 / TERMS);
  for (int term = TERMS - 1; term >= 0; term--) {
    for (int i = 0; i < N; i++) sum[i][i] += 1;
    if (term > 0) sum = scaled * sum * (1.0 / term);
  }
  for (int i = 0; i < SQUARINGS; i++) sum = sum * sum;
  *out = sum;
}

static Square a, out;

static void run(void) { exponential(&out, &a); }

int main(int argc, char** argv) {
  fill_f64(&a, sizeof a, -0.5, 0.5);
  run();
  Ref scaled = ref_scale(ref_f64(&a, N, N), 1.0 / (1 << SQUARINGS));
  Ref sum = ref_identity(N), power = sum;
  for (int term = 1; term <= TERMS; term++) {
    power = ref_scale(ref_mul(power, scaled), 1.0L / term);
    sum = ref_add(sum, power);
  }
  for (int i = 0; i < SQUARINGS; i++) sum = ref_mul(sum, sum);
  return finish(matches_f64("out", &out, sum), argc, run);
}
