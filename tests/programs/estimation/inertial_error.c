// The covariance step of an error-state inertial filter. F is the identity and
// a few 3x3 blocks, and is built where it is used.
#include "../harness.h"

enum {
  STATES = 15,
  POSITION = 0,
  VELOCITY = 3,
  ANGLE = 6,
  ACCEL = 9,
  GYRO = 12
};
typedef double Square MATRIX(STATES, STATES);
typedef double Block MATRIX(3, 3);

static inline Square transition(const Block* attitude, const Block* force,
                                double dt) {
  Square f = {};
  for (int i = 0; i < STATES; i++) f[i][i] = 1;
  for (int i = 0; i < 3; i++) {
    f[POSITION + i][VELOCITY + i] = dt;
    f[ANGLE + i][GYRO + i] = -dt;
    for (int j = 0; j < 3; j++) {
      f[VELOCITY + i][ANGLE + j] = -dt * (*force)[i][j];
      f[VELOCITY + i][ACCEL + j] = -dt * (*attitude)[i][j];
    }
  }
  return f;
}

KERNEL void propagate(Square* next, const Square* p, const Square* q,
                      const Block* attitude, const Block* force, double dt) {
  Square f = transition(attitude, force, dt);
  *next = f * *p * __builtin_matrix_transpose(f) + *q;
}

static Square next, p, q;
static Block attitude, force;

static void run(void) { propagate(&next, &p, &q, &attitude, &force, 0.01); }

int main(int argc, char** argv) {
  fill_spd_f64(&p, STATES, 1);
  fill_spd_f64(&q, STATES, 0.01);
  fill_f64(&attitude, sizeof attitude, -1, 1);
  fill_f64(&force, sizeof force, -9, 9);
  run();
  Ref f = ref_identity(STATES);
  Ref r = ref_f64(&attitude, 3, 3), a = ref_f64(&force, 3, 3);
  FOR_EACH(r, i, j) {
    AT(f, POSITION + i, VELOCITY + j) = 0.01 * (i == j);
    AT(f, ANGLE + i, GYRO + j) = -0.01 * (i == j);
    AT(f, VELOCITY + i, ANGLE + j) = -0.01 * AT(a, i, j);
    AT(f, VELOCITY + i, ACCEL + j) = -0.01 * AT(r, i, j);
  }
  Ref want = ref_add(ref_sandwich(f, ref_f64(&p, STATES, STATES)),
                     ref_f64(&q, STATES, STATES));
  return finish(matches_f64("next", &next, want), argc, run);
}
