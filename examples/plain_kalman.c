// A Kalman filter with 15 states and 6 measurements, in plain loops that know
// nothing of matlower. Prints the exact state after some steps, and then the
// time of a step in nanoseconds.
#include <string.h>

#include "tests/programs/harness.h"

enum { N = 15, M = 6 };

typedef struct {
  double f[N * N], q[N * N], h[M * N], r[M * M], x[N], p[N * N];
} Filter;

static void multiply(double* c, const double* a, const double* b, int rows,
                     int depth, int columns) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) {
      c[i * columns + j] = 0;
      for (int k = 0; k < depth; k++)
        c[i * columns + j] += a[i * depth + k] * b[k * columns + j];
    }
}

static void transpose(double* t, const double* a, int rows, int columns) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) t[j * rows + i] = a[i * columns + j];
}

static void add(double* sum, double scale, const double* term, int size) {
  for (int i = 0; i < size; i++) sum[i] += scale * term[i];
}

// Gauss-Jordan in place. A positive definite matrix needs no pivoting.
static void invert(double* s) {
  for (int k = 0; k < M; k++) {
    double scale = 1 / s[k * M + k];
    s[k * M + k] = 1;
    for (int j = 0; j < M; j++) s[k * M + j] *= scale;
    for (int i = 0; i < M; i++) {
      if (i == k) continue;
      double factor = s[i * M + k];
      s[i * M + k] = 0;
      for (int j = 0; j < M; j++) s[i * M + j] -= factor * s[k * M + j];
    }
  }
}

KERNEL void step(Filter* filter, const double* z) {
  double x[N], fp[N * N], ft[N * N];
  multiply(x, filter->f, filter->x, N, N, 1);
  multiply(fp, filter->f, filter->p, N, N, N);
  transpose(ft, filter->f, N, N);
  multiply(filter->p, fp, ft, N, N, N);
  add(filter->p, 1, filter->q, N * N);

  double hp[M * N], ht[N * M], s[M * M], pht[N * M], gain[N * M];
  multiply(hp, filter->h, filter->p, M, N, N);
  transpose(ht, filter->h, M, N);
  multiply(s, hp, ht, M, N, M);
  add(s, 1, filter->r, M * M);
  invert(s);
  transpose(pht, hp, M, N);
  multiply(gain, pht, s, N, M, M);

  double innovation[M], predicted[M], drop[N * N];
  memcpy(innovation, z, sizeof innovation);
  multiply(predicted, filter->h, x, M, N, 1);
  add(innovation, -1, predicted, M);
  multiply(filter->x, gain, innovation, N, M, 1);
  add(filter->x, 1, x, N);
  multiply(drop, gain, hp, N, M, N);
  add(filter->p, -1, drop, N * N);
}

static Filter filter;
static double z[M];

static void run(void) { step(&filter, z); }

int main(void) {
  // A stable model, so that the timed steps settle instead of overflowing.
  fill_spd_f64(filter.f, N, 0.3);
  fill_spd_f64(filter.q, N, 0.1);
  fill_f64(filter.h, sizeof filter.h, -1, 1);
  fill_spd_f64(filter.r, M, 1);
  fill_f64(z, sizeof z, -1, 1);
  fill_spd_f64(filter.p, N, 1);

  for (int i = 0; i < 5; i++) run();
  for (int i = 0; i < N; i++) printf("%a ", filter.x[i]);
  printf("\n%.1f\n", time_ns(run));
  return 0;
}
