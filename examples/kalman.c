// One step of a Kalman filter with 15 states and 6 measurements. Prints its
// time in nanoseconds, or exits with 1 if it disagrees with a scalar reference.
// With -DBY_HAND it inverts by hand, and so builds without the plugin.
#include "matlower/linalg.h"
#include "tests/programs/harness.h"

enum { STATES = 15, SENSORS = 6 };
typedef ML_MATRIX(double, STATES, 1) State;
typedef ML_MATRIX(double, STATES, STATES) Square;
typedef ML_MATRIX(double, SENSORS, 1) Reading;
typedef ML_MATRIX(double, SENSORS, SENSORS) Noise;
typedef ML_MATRIX(double, SENSORS, STATES) Observation;

#define T ml_transpose

typedef struct {
  Square f, q;
  Observation h;
  Noise r;
} Model;

typedef struct {
  State x;
  Square p;
} Estimate;

// Gauss-Jordan in place. A positive definite matrix needs no pivoting.
#define INVERT(at)                                                     \
  for (int k = 0; k < SENSORS; k++) {                                  \
    __typeof__(at(0, 0) + 0) scale = 1 / at(k, k);                     \
    at(k, k) = 1;                                                      \
    for (int j = 0; j < SENSORS; j++) at(k, j) *= scale;               \
    for (int i = 0; i < SENSORS; i++) {                                \
      if (i == k) continue;                                            \
      __typeof__(scale) factor = at(i, k);                             \
      at(i, k) = 0;                                                    \
      for (int j = 0; j < SENSORS; j++) at(i, j) -= factor * at(k, j); \
    }                                                                  \
  }

// Returns 0, unless the measurement's covariance is not positive definite.
KERNEL int step(Estimate* estimate, const Model* m, const Reading* z) {
  State x = m->f * estimate->x;
  Square p = m->f * estimate->p * T(m->f) + m->q;
  Observation cross = m->h * p;
  Noise s = cross * T(m->h) + m->r;
  // The gain's transpose solves S K' = H P.
  Observation gain;
#ifdef BY_HAND
#define S(i, j) s[i][j]
  INVERT(S)
  gain = s * cross;
#else
  Noise factor;
  if (ml_cholesky(factor, s) != 0) return 1;
  ml_cholesky_solve(gain, factor, cross);
#endif
  estimate->x = x + T(gain) * (*z - m->h * x);
  estimate->p = p - T(gain) * cross;
  return 0;
}

static Model model;
static Estimate estimate;
static Reading z;

static void run(void) { step(&estimate, &model, &z); }

static void reference_step(Ref* x, Ref* p) {
  Ref f = ref_f64(&model.f, STATES, STATES);
  Ref h = ref_f64(&model.h, SENSORS, STATES);
  *x = ref_mul(f, *x);
  *p = ref_add(ref_sandwich(f, *p), ref_f64(&model.q, STATES, STATES));
  Ref s = ref_add(ref_sandwich(h, *p), ref_f64(&model.r, SENSORS, SENSORS));
#define REFERENCE_S(i, j) AT(s, i, j)
  INVERT(REFERENCE_S)
  Ref k = ref_mul(ref_mul(*p, ref_transpose(h)), s);
  Ref innovation = ref_sub(ref_f64(&z, SENSORS, 1), ref_mul(h, *x));
  *x = ref_add(*x, ref_mul(k, innovation));
  *p = ref_sub(*p, ref_mul(k, ref_mul(h, *p)));
}

int main(void) {
  // A stable model, so that the timed steps settle instead of overflowing.
  fill_spd_f64(&model.f, STATES, 0.3);
  fill_spd_f64(&model.q, STATES, 0.1);
  fill_f64(&model.h, sizeof model.h, -1, 1);
  fill_spd_f64(&model.r, SENSORS, 1);
  fill_f64(&z, sizeof z, -1, 1);
  fill_f64(&estimate.x, sizeof estimate.x, -1, 1);
  fill_spd_f64(&estimate.p, STATES, 1);

  Ref x = ref_f64(&estimate.x, STATES, 1);
  Ref p = ref_f64(&estimate.p, STATES, STATES);
  for (int i = 0; i < 5; i++) {
    reference_step(&x, &p);
    if (step(&estimate, &model, &z) != 0) return 1;
  }
  if (!matches_f64("x", &estimate.x, x) || !matches_f64("p", &estimate.p, p)) {
    return 1;
  }
  printf("%.1f\n", time_ns(run));
  return 0;
}
