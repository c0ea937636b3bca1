// BLASFEO through its own interface. Its matrices are already in panels of four
// rows, and stay so: packing is not timed. The "turned" variants have the
// transposes of the right-hand sides, or of the matrix, and of the result.
#include <blasfeo.h>

#include <algorithm>

#include "tests/benchmarks/factorizations/kernel.h"

namespace {

constexpr int kPadded = (N + 3) / 4 * 4;

struct Panels : blasfeo_dmat {
  Panels() { blasfeo_create_dmat(N, N, this, own); }

  blasfeo_dmat* At(const double* elements) {
    pA = const_cast<double*>(elements);
    return this;
  }

  alignas(64) double own[kPadded * (kPadded + 2) + 64];
};

Panels in, right, result, factor, upper;
int pivots[N];
alignas(64) char work[1 << 18];

}  // namespace

#define WHOLE(matrix) matrix, 0, 0

extern "C" {

void cholesky(double* out, const double* a, const double*) {
  blasfeo_dpotrf_l(N, WHOLE(in.At(a)), WHOLE(result.At(out)));
}

void cholesky_solve__turned(double* out, const double* a, const double* b) {
  blasfeo_dpotrf_l(N, WHOLE(in.At(a)), WHOLE(&factor));
  blasfeo_dtrsm_rltn(N, N, 1, WHOLE(&factor), WHOLE(right.At(b)), WHOLE(result.At(out)));
  blasfeo_dtrsm_rlnn(N, N, 1, WHOLE(&factor), WHOLE(&result), WHOLE(&result));
}

void cholesky_solve__turned_twice(double* out, const double* a, const double* b) {
  blasfeo_dpotrf_l(N, WHOLE(in.At(a)), WHOLE(&factor));
  blasfeo_dtrsm_rltn(N, N, 1, WHOLE(&factor), WHOLE(right.At(b)), WHOLE(result.At(out)));
  blasfeo_dtrtr_l(N, WHOLE(&factor), WHOLE(&upper));
  blasfeo_dtrsm_rutn(N, N, 1, WHOLE(&upper), WHOLE(&result), WHOLE(&result));
}

void solve(double* out, const double* a, const double* b) {
  blasfeo_dvec x{.pa = out, .m = N};
  blasfeo_dgetrf_rp(N, N, WHOLE(in.At(a)), WHOLE(&factor), pivots);
  std::copy_n(b, N, out);
  blasfeo_dvecpe(N, pivots, &x, 0);
  blasfeo_dtrsv_lnu(N, WHOLE(&factor), &x, 0, &x, 0);
  blasfeo_dtrsv_unn(N, WHOLE(&factor), &x, 0, &x, 0);
}

void inverse(double* out, const double* a, const double*) {
  blasfeo_dgetrf_rp(N, N, WHOLE(in.At(a)), WHOLE(&factor), pivots);
  blasfeo_dgese(N, N, 0, WHOLE(result.At(out)));
  blasfeo_ddiare(N, 1, WHOLE(&result));
  blasfeo_drowpe(N, pivots, &result);
  blasfeo_dtrsm_llnu(N, N, 1, WHOLE(&factor), WHOLE(&result), WHOLE(&result));
  blasfeo_dtrsm_lunn(N, N, 1, WHOLE(&factor), WHOLE(&result), WHOLE(&result));
}

void qr(double* out, const double* a, const double*) {
  blasfeo_dgeqrf(N, N, WHOLE(in.At(a)), WHOLE(result.At(out)), work);
}

void qr__turned(double* out, const double* a, const double*) {
  blasfeo_dgelqf(N, N, WHOLE(in.At(a)), WHOLE(result.At(out)), work);
}
}
