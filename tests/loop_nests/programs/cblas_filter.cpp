// A square-root filter's update through CBLAS. The data are small integers, so that
// no order of summation rounds.
#include <cblas.h>

#include "report.h"

enum { N = 12, M = 6 };

typedef struct {
  double f[N * N], p[N * N], q[N * N], h[M * N], root[M * M], x[N];
} Model;

typedef struct {
  double x[N], p[N * N];
} Estimate;

KERNEL void step(Estimate* out, const Model* m) {
  double fp[N * N], hp[M * N];
  cblas_dgemv(CblasRowMajor, CblasNoTrans, N, N, 1, m->f, N, m->x, 1, 0, out->x, 1);
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, N, N, N, 1, m->f, N, m->p, N, 0, fp, N);
  memcpy(out->p, m->q, sizeof out->p);
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, N, N, N, 1, fp, N, m->f, N, 1, out->p, N);
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, M, N, N, 1, m->h, N, out->p, N, 0, hp, N);
  cblas_dtrsm(CblasRowMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, M, N, 1, m->root, M, hp, N);
  cblas_dsyrk(CblasRowMajor, CblasLower, CblasTrans, N, M, -1, hp, N, 1, out->p, N);
}

static Model model;
static Estimate out;

static void run(void) { step(&out, &model); }

int main(int argc, char** argv) {
  for (size_t i = 0; i < sizeof model / sizeof(double); i++) ((double*)&model)[i] = floor(uniform(1, 4));
  for (int i = 0; i < M; i++) model.root[i * M + i] = 2;
  return report(argc, run, &out, sizeof out);
}
