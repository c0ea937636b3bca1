// An adaptive filter: one rank-one update of the inverse covariance per sample.
#include "../harness.h"

enum { TAPS = 11, SAMPLES = 16 };
typedef double Square MATRIX(TAPS, TAPS);
typedef double Column MATRIX(TAPS, 1);

KERNEL void adapt(Column* out, const Square* p0, const double* signal,
                  const double* wanted, int samples) {
  Square p = *p0;
  Column w = {};
  for (int t = 0; t < samples; t++) {
    Column u = __builtin_matrix_column_major_load(signal + t, TAPS, 1, TAPS);
    Column pu = p * u;
    Column gain = pu / (1 + (__builtin_matrix_transpose(u) * pu)[0][0]);
    w += gain * (wanted[t] - (__builtin_matrix_transpose(w) * u)[0][0]);
    p -= gain * __builtin_matrix_transpose(pu);
  }
  *out = w;
}

static Square p0;
static Column w;
static double input[SAMPLES + TAPS], wanted[SAMPLES];

static void run(void) { adapt(&w, &p0, input, wanted, SAMPLES); }

static long double dot(Ref a, Ref b) {
  return AT(ref_mul(ref_transpose(a), b), 0, 0);
}

static Ref reference(void) {
  Ref p = ref_f64(&p0, TAPS, TAPS), want = ref_zero(TAPS, 1);
  for (int t = 0; t < SAMPLES; t++) {
    Ref u = ref_f64(input + t, TAPS, 1), pu = ref_mul(p, u);
    Ref gain = ref_scale(pu, 1 / (1 + dot(u, pu)));
    want = ref_add(want, ref_scale(gain, wanted[t] - dot(want, u)));
    p = ref_sub(p, ref_mul(gain, ref_transpose(pu)));
  }
  return want;
}

int main(int argc, char** argv) {
  fill_spd_f64(&p0, TAPS, 1);
  fill_f64(input, sizeof input, -1, 1);
  fill_f64(wanted, sizeof wanted, -1, 1);
  run();
  return finish(matches_f64("w", &w, reference()), argc, run);
}
