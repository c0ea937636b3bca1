// A covariance that is computed in one triangle and mirrored, after a whole
// product with a sparse transition matrix that is filled in by elements.
#include "report.h"

enum { N = 15 };

KERNEL void predict(double p[N][N], double last[N][N], const double* rates,
                    double dt) {
  double f[N][N] = {{0}}, fp[N][N];
  for (int i = 0; i < N; i++) f[i][i] = 1;
  for (int i = 0; i < 6; i++) f[i][i + 3] = dt * rates[i];
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) {
      fp[i][j] = 0;
      for (int k = 0; k < N; k++) fp[i][j] += f[i][k] * last[k][j];
    }
  for (int i = 0; i < N; i++)
    for (int j = 0; j <= i; j++) {
      double sum = i == j ? dt : 0;
      for (int k = 0; k < N; k++) sum += fp[i][k] * f[j][k];
      p[i][j] = p[j][i] = sum;
    }
}

static double p[N][N], last[N][N], rates[6];

static void run(void) { predict(p, last, rates, rates[0]); }

int main(int argc, char** argv) {
  FILL_F64(last);
  FILL_F64(rates);
  return report(argc, run, p, sizeof p);
}
