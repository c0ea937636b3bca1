// Weighted least squares: J' W J and J' W r are summed a row at a time, and
// then solved by a Cholesky factor.
#include "report.h"

enum { ROWS = 40, N = 9 };

typedef struct {
  double jacobian[ROWS][N], weight[ROWS], residual[ROWS];
} Problem;

KERNEL int solve(const Problem* p, double* step) {
  double h[N][N] = {{0}}, g[N] = {0};
  for (int r = 0; r < ROWS; r++)
    for (int i = 0; i < N; i++) {
      const double weighted = p->jacobian[r][i] * p->weight[r];
      for (int j = 0; j < N; j++) h[i][j] += weighted * p->jacobian[r][j];
      g[i] -= weighted * p->residual[r];
    }
  for (int j = 0; j < N; j++)
    for (int i = j; i < N; i++) {
      double sum = h[i][j];
      for (int k = 0; k < j; k++) sum -= h[i][k] * h[j][k];
      if (i == j && sum <= 0) return 1;
      h[i][j] = i == j ? sqrt(sum) : sum / h[j][j];
    }
  for (int i = 0; i < N; i++) {
    for (int k = 0; k < i; k++) g[i] -= h[i][k] * g[k];
    g[i] /= h[i][i];
  }
  memcpy(step, g, sizeof g);
  return 0;
}

static Problem problem;
static double step[N];

static void run(void) { solve(&problem, step); }

int main(int argc, char** argv) {
  FILL_F64(problem);
  fill_f64(problem.weight, sizeof problem.weight, 1, 2);
  return report(argc, run, step, sizeof step);
}
