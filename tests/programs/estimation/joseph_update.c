// A Kalman measurement update with the covariance in Joseph form:
// P' = (I - K H) P (I - K H)^T + K R K^T, for 9 states and 3 measurements.
#include "../harness.h"

enum { STATES = 9, MEASUREMENTS = 3 };
typedef double State MATRIX(STATES, 1);
typedef double Covariance MATRIX(STATES, STATES);
typedef double Measurement MATRIX(MEASUREMENTS, 1);
typedef double Noise MATRIX(MEASUREMENTS, MEASUREMENTS);
typedef double Observation MATRIX(MEASUREMENTS, STATES);
typedef double Gain MATRIX(STATES, MEASUREMENTS);

typedef struct {
  State x;
  Covariance p;
} Estimate;

static Noise inverse3(Noise m) {
  Noise adjugate;
  for (int i = 0; i < 3; i++) {
    for (int j = 0; j < 3; j++) {
      int i1 = (i + 1) % 3, i2 = (i + 2) % 3, j1 = (j + 1) % 3,
          j2 = (j + 2) % 3;
      adjugate[j][i] = m[i1][j1] * m[i2][j2] - m[i1][j2] * m[i2][j1];
    }
  }
  return adjugate / (m[0][0] * adjugate[0][0] + m[0][1] * adjugate[1][0] +
                     m[0][2] * adjugate[2][0]);
}

KERNEL void update(Estimate* posterior, const Estimate* prior,
                   const Observation* h, const Noise* r, const Measurement* z) {
  Gain pht = prior->p * __builtin_matrix_transpose(*h);
  Gain k = pht * inverse3(*h * pht + *r);
  Covariance a = k * *h * -1.0;
  for (int i = 0; i < STATES; i++) a[i][i] += 1;
  posterior->x = prior->x + k * (*z - *h * prior->x);
  posterior->p = a * prior->p * __builtin_matrix_transpose(a) +
                 k * *r * __builtin_matrix_transpose(k);
}

static Estimate prior, posterior;
static Observation h;
static Noise r;
static Measurement z;

static void run(void) { update(&posterior, &prior, &h, &r, &z); }

// Gauss-Jordan elimination in place; positive definite input needs no pivoting.
static Ref ref_invert(Ref m) {
  for (int k = 0; k < m.rows; k++) {
    long double pivot = AT(m, k, k);
    AT(m, k, k) = 1;
    for (int j = 0; j < m.cols; j++) AT(m, k, j) /= pivot;
    for (int i = 0; i < m.rows; i++) {
      if (i == k) continue;
      long double factor = AT(m, i, k);
      AT(m, i, k) = 0;
      for (int j = 0; j < m.cols; j++) AT(m, i, j) -= factor * AT(m, k, j);
    }
  }
  return m;
}

static int check(void) {
  Ref x = ref_f64(&prior.x, STATES, 1), p = ref_f64(&prior.p, STATES, STATES);
  Ref rh = ref_f64(&h, MEASUREMENTS, STATES),
      rr = ref_f64(&r, MEASUREMENTS, MEASUREMENTS);
  Ref k = ref_mul(ref_mul(p, ref_transpose(rh)),
                  ref_invert(ref_add(ref_sandwich(rh, p), rr)));
  Ref a = ref_sub(ref_identity(STATES), ref_mul(k, rh));
  Ref innovation = ref_sub(ref_f64(&z, MEASUREMENTS, 1), ref_mul(rh, x));
  return matches_f64("x", &posterior.x, ref_add(x, ref_mul(k, innovation))) &&
         matches_f64("p", &posterior.p,
                     ref_add(ref_sandwich(a, p), ref_sandwich(k, rr)));
}

int main(int argc, char** argv) {
  fill_f64(&prior.x, sizeof prior.x, -1, 1);
  fill_spd_f64(&prior.p, STATES, 1);
  fill_f64(&h, sizeof h, -1, 1);
  fill_spd_f64(&r, MEASUREMENTS, 0.1);
  fill_f64(&z, sizeof z, -1, 1);
  run();
  return finish(check(), argc, run);
}
