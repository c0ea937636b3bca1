// A linear plant, x' = A x + B u and y = C x, as a code generator writes it: by
// columns, with a loop over time.
#include "report.h"

enum { STATES = 14, INPUTS = 4, OUTPUTS = 6, STEPS = 20 };

typedef struct {
  double a[STATES * STATES], b[STATES * INPUTS], c[OUTPUTS * STATES],
      start[STATES];
} Plant;

KERNEL void simulate(const Plant* plant, const double* u, double* y) {
  double x[STATES], next[STATES];
  int i, j;
  memcpy(x, plant->start, sizeof x);
  for (int t = 0; t < STEPS; t++) {
    for (i = 0; i < STATES; i++) {
      double free_part = 0.0, forced = 0.0;
      for (j = 0; j < STATES; j++) free_part += plant->a[i + STATES * j] * x[j];
      for (j = 0; j < INPUTS; j++)
        forced += plant->b[i + STATES * j] * u[t * INPUTS + j];
      next[i] = free_part + forced;
    }
    for (i = 0; i < STATES; i++) x[i] = next[i];
    for (i = 0; i < OUTPUTS; i++) {
      y[t * OUTPUTS + i] = 0.0;
      for (j = 0; j < STATES; j++)
        y[t * OUTPUTS + i] += plant->c[i + OUTPUTS * j] * x[j];
    }
  }
}

static Plant plant;
static double u[STEPS * INPUTS], y[STEPS * OUTPUTS];

static void run(void) { simulate(&plant, u, y); }

int main(int argc, char** argv) {
  FILL_F64(plant);
  FILL_F64(u);
  return report(argc, run, y, sizeof y);
}
