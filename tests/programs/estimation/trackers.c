// Predicts many constant-velocity tracks, which share one F.
#include "../harness.h"

enum { AXES = 3, STATES = 2 * AXES, TRACKS = 32 };
typedef double Square MATRIX(STATES, STATES);

KERNEL void predict(Square* next, const Square* p, int tracks, const Square* q,
                    double dt) {
  Square f = {};
  for (int i = 0; i < STATES; i++) f[i][i] = 1;
  for (int i = 0; i < AXES; i++) f[i][AXES + i] = dt;
  for (int t = 0; t < tracks; t++)
    next[t] = f * p[t] * __builtin_matrix_transpose(f) + *q;
}

static Square next[TRACKS], p[TRACKS], q;

static void run(void) { predict(next, p, TRACKS, &q, 0.25); }

int main(int argc, char** argv) {
  for (int t = 0; t < TRACKS; t++) fill_spd_f64(&p[t], STATES, 1);
  fill_spd_f64(&q, STATES, 0.01);
  run();
  Ref f = ref_identity(STATES);
  for (int i = 0; i < AXES; i++) AT(f, i, AXES + i) = 0.25;
  int ok = 1;
  for (int t = 0; t < TRACKS; t++) {
    ok &= matches_f64("next", &next[t],
                      ref_add(ref_sandwich(f, ref_f64(&p[t], STATES, STATES)),
                              ref_f64(&q, STATES, STATES)));
  }
  return finish(ok, argc, run);
}
