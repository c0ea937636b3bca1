// Kernels as benchmark suites write them, with sizes and variable-length array
// parameters: a tensor times a matrix, a covariance, and two products in one
// sweep.
#include "report.h"

enum { R = 4, Q = 6, P = 14, SAMPLES = 30, FEATURES = 18, N = 36 };

static void rotate(int nr, int nq, int np, double a[nr][nq][np],
                   double c[np][np], double sum[np]) {
  for (int r = 0; r < nr; r++)
    for (int q = 0; q < nq; q++) {
      for (int p = 0; p < np; p++) {
        sum[p] = 0;
        for (int s = 0; s < np; s++) sum[p] += a[r][q][s] * c[s][p];
      }
      for (int p = 0; p < np; p++) a[r][q][p] = sum[p];
    }
}

static void covariance(int m, int n, double data[n][m], double centred[n][m],
                       double cov[m][m], double mean[m]) {
  for (int j = 0; j < m; j++) {
    mean[j] = 0;
    for (int i = 0; i < n; i++) mean[j] += data[i][j];
    mean[j] /= n;
  }
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) centred[i][j] = data[i][j] - mean[j];
  for (int i = 0; i < m; i++)
    for (int j = 0; j < m; j++) {
      cov[i][j] = 0;
      for (int k = 0; k < n; k++) cov[i][j] += centred[k][i] * centred[k][j];
      cov[i][j] /= n - 1;
    }
}

static void both_ways(int n, double a[n][n], double s[n], double q[n],
                      double p[n], double r[n]) {
  for (int i = 0; i < n; i++) s[i] = 0;
  for (int i = 0; i < n; i++) {
    q[i] = 0;
    for (int j = 0; j < n; j++) {
      s[j] = s[j] + r[i] * a[i][j];
      q[i] = q[i] + a[i][j] * p[j];
    }
  }
}

typedef struct {
  double tensor[R][Q][P], c[P][P], data[SAMPLES][FEATURES], a[N][N], p[N], r[N];
} Inputs;

typedef struct {
  double tensor[R][Q][P], sum[P], centred[SAMPLES][FEATURES],
      cov[FEATURES][FEATURES];
  double mean[FEATURES], s[N], q[N];
} Outputs;

KERNEL void all(Outputs* out, Inputs* in) {
  memcpy(out->tensor, in->tensor, sizeof in->tensor);
  rotate(R, Q, P, out->tensor, in->c, out->sum);
  covariance(FEATURES, SAMPLES, in->data, out->centred, out->cov, out->mean);
  both_ways(N, in->a, out->s, out->q, in->p, in->r);
}

static Inputs in;
static Outputs out;

static void run(void) { all(&out, &in); }

int main(int argc, char** argv) {
  FILL_F64(in);
  return report(argc, run, &out, sizeof out);
}
