// Larger products on arrays from the heap: one that is tiled by hand, and one
// whose right operand is transposed.
#include "report.h"

enum { N = 64, TILE = 16, DEPTH = 100 };

KERNEL void tiled(double* c, const double* a, const double* b) {
  memset(c, 0, N * N * sizeof *c);
  for (int ii = 0; ii < N; ii += TILE)
    for (int kk = 0; kk < N; kk += TILE)
      for (int jj = 0; jj < N; jj += TILE)
        for (int i = ii; i < ii + TILE; i++)
          for (int k = kk; k < kk + TILE; k++)
            for (int j = jj; j < jj + TILE; j++)
              c[i * N + j] += a[i * N + k] * b[k * N + j];
}

KERNEL void similarities(double* c, const double* a, const double* b) {
  for (size_t i = 0; i < 32; i++)
    for (size_t j = 0; j < 32; j++) {
      double sum = 0;
      for (size_t k = 0; k < DEPTH; k++)
        sum += a[i * DEPTH + k] * b[j * DEPTH + k];
      c[i * 32 + j] = sum;
    }
}

static double *a, *b, *c;

static void run(void) {
  tiled(c, a, b);
  similarities(c + N * N, a, b);
}

int main(int argc, char** argv) {
  const size_t bytes = N * N * sizeof(double);
  a = malloc(bytes), b = malloc(bytes), c = calloc(2, bytes);
  fill_f64(a, bytes, -1, 1);
  fill_f64(b, bytes, -1, 1);
  const int status = report(argc, run, c, 2 * bytes);
  free(a), free(b), free(c);
  return status;
}
