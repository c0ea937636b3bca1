// A leaky recurrent cell over a sequence, for a small batch:
// H = 0.9 H + 0.1 clip(W X + U H).
#include "../harness.h"

enum { HIDDEN = 28, INPUTS = 10, BATCH = 5, STEPS = 12 };
typedef float State MATRIX(HIDDEN, BATCH);
typedef float Input MATRIX(INPUTS, BATCH);
typedef float InputWeights MATRIX(HIDDEN, INPUTS);
typedef float StateWeights MATRIX(HIDDEN, HIDDEN);

KERNEL void recur(State* out, const State* start, const Input* x,
                  const InputWeights* w, const StateWeights* u) {
  State h = *start;
  for (int t = 0; t < STEPS; t++) {
    State z = *w * x[t] + *u * h;
    for (int j = 0; j < BATCH; j++)
      for (int i = 0; i < HIDDEN; i++)
        z[i][j] = z[i][j] > 1 ? 1 : z[i][j] < -1 ? -1 : z[i][j];
    h = h * 0.9f + z * 0.1f;
  }
  *out = h;
}

static State start, out;
static Input x[STEPS];
static InputWeights w;
static StateWeights u;

static void run(void) { recur(&out, &start, x, &w, &u); }

int main(int argc, char** argv) {
  fill_f32(&start, sizeof start, -1, 1);
  fill_f32(x, sizeof x, -1, 1);
  fill_f32(&w, sizeof w, -0.5, 0.5);
  fill_f32(&u, sizeof u, -0.2, 0.2);
  run();
  Ref h = ref_f32(&start, HIDDEN, BATCH);
  for (int t = 0; t < STEPS; t++) {
    Ref z = ref_add(
        ref_mul(ref_f32(&w, HIDDEN, INPUTS), ref_f32(&x[t], INPUTS, BATCH)),
        ref_mul(ref_f32(&u, HIDDEN, HIDDEN), h));
    FOR_EACH(z, i, j) AT(z, i, j) = fminl(1, fmaxl(-1, AT(z, i, j)));
    h = ref_add(ref_scale(h, 0.9f), ref_scale(z, 0.1f));
  }
  return finish(matches_f32("out", &out, h), argc, run);
}
