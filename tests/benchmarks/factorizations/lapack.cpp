// LAPACK, with the copies that its in-place interface needs.
#include <algorithm>

#include "tests/benchmarks/factorizations/kernel.h"

using Int = const int&;
using Text = const char*;

extern "C" {
void dpotrf_(Text, Int, double*, Int, int&);
void dposv_(Text, Int, Int, double*, Int, double*, Int, int&);
void dgesv_(Int, Int, double*, Int, int*, double*, Int, int&);
void dgetrf_(Int, Int, double*, Int, int*, int&);
void dgetri_(Int, double*, Int, int*, double*, Int, int&);
void dgeqrf_(Int, Int, double*, Int, double*, double*, Int, int&);
void dsyev_(Text, Text, Int, double*, Int, double*, double*, Int, int&);
void dgesvd_(Text, Text, Int, Int, double*, Int, double*, double*, Int, double*,
             Int, double*, Int, int&);
}

constexpr int kWork = 8192;
alignas(64) static double spare[kSquare], work[kWork];
static int info, pivots[N];

static double* Copied(const double* from, double* to, long size = kSquare) {
  std::copy_n(from, size, to);
  return to;
}

CHOLESKY() { dpotrf_("L", N, Copied(a, out), N, info); }

CHOLESKY_SOLVE() { dposv_("L", N, N, Copied(a, spare), N, Copied(b, out), N, info); }

SOLVE() { dgesv_(N, 1, Copied(a, spare), N, pivots, Copied(b, out, N), N, info); }

INVERSE() {
  dgetrf_(N, N, Copied(a, out), N, pivots, info);
  dgetri_(N, out, N, pivots, work, kWork, info);
}

QR() { dgeqrf_(N, N, Copied(a, out), N, out + kSquare, work, kWork, info); }

EIGH() { dsyev_("V", "L", N, Copied(a, out), N, out + kSquare, work, kWork, info); }

SVD() {
  dgesvd_("A", "A", N, N, Copied(a, spare), N, out + 2 * kSquare, out, N,
          out + kSquare, N, work, kWork, info);
}
