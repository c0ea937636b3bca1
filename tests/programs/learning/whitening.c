// The statistics behind a whitening transform: centre 48 samples of 20 features
// and form their regularised covariance, X^T X / (n - 1) + epsilon I.
#include "../harness.h"

enum { SAMPLES = 48, FEATURES = 20 };
typedef float Data MATRIX(SAMPLES, FEATURES);
typedef float Covariance MATRIX(FEATURES, FEATURES);
typedef float Mean MATRIX(1, FEATURES);
typedef float Column MATRIX(SAMPLES, 1);

KERNEL void covariance(Covariance* out, Mean* mean_out, const Data* x,
                       float epsilon) {
  Column ones = {};
  ones += 1.0f;
  Mean mean = __builtin_matrix_transpose(ones) * *x / (float)SAMPLES;
  Data centred = *x - ones * mean;
  Covariance c =
      __builtin_matrix_transpose(centred) * centred / (float)(SAMPLES - 1);
  for (int i = 0; i < FEATURES; i++) c[i][i] += epsilon;
  *out = c;
  *mean_out = mean;
}

static const float epsilon = 1e-3f;
static Data x;
static Covariance c;
static Mean mean;

static void run(void) { covariance(&c, &mean, &x, epsilon); }

static int check(void) {
  Ref data = ref_f32(&x, SAMPLES, FEATURES), want_mean = ref_zero(1, FEATURES);
  FOR_EACH(data, i, j) AT(want_mean, 0, j) += AT(data, i, j) / SAMPLES;
  FOR_EACH(data, i, j) AT(data, i, j) -= AT(want_mean, 0, j);
  Ref want = ref_add(
      ref_scale(ref_mul(ref_transpose(data), data), 1.0L / (SAMPLES - 1)),
      ref_scale(ref_identity(FEATURES), epsilon));
  return matches_f32("mean", &mean, want_mean) &&
         matches_f32("covariance", &c, want);
}

int main(int argc, char** argv) {
  fill_f32(&x, sizeof x, -1, 3);
  run();
  return finish(check(), argc, run);
}
