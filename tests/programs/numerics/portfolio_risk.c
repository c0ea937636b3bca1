// The variance of many portfolios under a factor model, w^T (B F B^T + D) w.
#include "../harness.h"

enum { ASSETS = 22, FACTORS = 5, PORTFOLIOS = 30 };
typedef double Loadings MATRIX(ASSETS, FACTORS);
typedef double Factors MATRIX(FACTORS, FACTORS);
typedef double Covariance MATRIX(ASSETS, ASSETS);
typedef double Weights MATRIX(ASSETS, 1);

KERNEL void variances(double* out, const Weights* w, int portfolios,
                      const Loadings* b, const Factors* f,
                      const double* specific) {
  Covariance sigma = *b * *f * __builtin_matrix_transpose(*b);
  for (int i = 0; i < ASSETS; i++) sigma[i][i] += specific[i];
  for (int p = 0; p < portfolios; p++)
    out[p] = (__builtin_matrix_transpose(w[p]) * sigma * w[p])[0][0];
}

static double out[PORTFOLIOS], specific[ASSETS];
static Weights w[PORTFOLIOS];
static Loadings b;
static Factors f;

static void run(void) { variances(out, w, PORTFOLIOS, &b, &f, specific); }

int main(int argc, char** argv) {
  fill_f64(w, sizeof w, 0, 0.1);
  fill_f64(&b, sizeof b, -1, 1);
  fill_spd_f64(&f, FACTORS, 0.04);
  fill_f64(specific, sizeof specific, 0.01, 0.05);
  run();
  Ref sigma =
      ref_sandwich(ref_f64(&b, ASSETS, FACTORS), ref_f64(&f, FACTORS, FACTORS));
  for (int i = 0; i < ASSETS; i++) AT(sigma, i, i) += specific[i];
  Ref all = ref_sandwich(ref_transpose(ref_f64(w, ASSETS, PORTFOLIOS)), sigma);
  Ref want = ref_zero(PORTFOLIOS, 1);
  for (int p = 0; p < PORTFOLIOS; p++) AT(want, p, 0) = AT(all, p, p);
  return finish(matches_f64("out", out, want), argc, run);
}
