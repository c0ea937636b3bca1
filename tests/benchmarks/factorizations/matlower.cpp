// Each status is looked at, so that the checks for failure are timed too.
#include "matlower/linalg.h"
#include "tests/benchmarks/factorizations/kernel.h"

typedef ML_MATRIX(double, N, N) Square;
typedef ML_MATRIX(double, N, 1) Column;

#define SQUARE(pointer) (*(Square*)(pointer))
#define COLUMN(pointer) (*(Column*)(pointer))

int failures;

static inline void Check(int status) {
  if (__builtin_expect(status != 0, 0)) ++failures;
}

CHOLESKY() { Check(ml_cholesky(SQUARE(out), SQUARE(a))); }

CHOLESKY_SOLVE() {
  Square factor;
  const int status = ml_cholesky(factor, SQUARE(a));
  ml_cholesky_solve(SQUARE(out), factor, SQUARE(b));
  Check(status);
}

SOLVE() { Check(ml_solve(COLUMN(out), SQUARE(a), COLUMN(b))); }

INVERSE() { Check(ml_inverse(SQUARE(out), SQUARE(a))); }

QR() { ml_qr_packed(SQUARE(out), COLUMN(out + kSquare), SQUARE(a)); }

EIGH() { Check(ml_eigh(COLUMN(out + kSquare), SQUARE(out), SQUARE(a))); }

SVD() {
  Check(ml_svd(SQUARE(out), COLUMN(out + 2 * kSquare), SQUARE(out + kSquare), SQUARE(a)));
}
