// The stiffness of an eight-node brick: the sum over its points of w B' D B.
#include "report.h"

enum { POINTS = 8, STRAINS = 6, DOFS = 24 };

KERNEL void stiffness(double k[DOFS][DOFS], double b[POINTS][STRAINS][DOFS],
                      double d[STRAINS][STRAINS], const double* weights) {
  memset(k, 0, sizeof(double[DOFS][DOFS]));
  for (int g = 0; g < POINTS; g++) {
    double db[STRAINS][DOFS] = {{0}};
    for (int i = 0; i < STRAINS; i++)
      for (int j = 0; j < DOFS; j++)
        for (int s = 0; s < STRAINS; s++) db[i][j] += d[i][s] * b[g][s][j];
    for (int i = 0; i < DOFS; i++)
      for (int j = 0; j < DOFS; j++) {
        double sum = 0;
        for (int s = 0; s < STRAINS; s++) sum += b[g][s][i] * db[s][j];
        k[i][j] += sum * weights[g];
      }
  }
}

static double k[DOFS][DOFS], b[POINTS][STRAINS][DOFS], d[STRAINS][STRAINS],
    weights[POINTS];

static void run(void) { stiffness(k, b, d, weights); }

int main(int argc, char** argv) {
  FILL_F64(b);
  FILL_F64(d);
  FILL_F64(weights);
  return report(argc, run, k, sizeof k);
}
