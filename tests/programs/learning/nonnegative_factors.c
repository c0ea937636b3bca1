// Multiplicative updates of the activations H in V = W H, for fixed parts W.
#include "../harness.h"

enum { BINS = 24, PARTS = 7, FRAMES = 16, STEPS = 6 };
typedef double Data MATRIX(BINS, FRAMES);
typedef double Parts MATRIX(BINS, PARTS);
typedef double Gram MATRIX(PARTS, PARTS);
typedef double Activations MATRIX(PARTS, FRAMES);

KERNEL void fit(Activations* out, const Activations* start, const Parts* w,
                const Data* v, int steps) {
  Gram gram = __builtin_matrix_transpose(*w) * *w;
  Activations target = __builtin_matrix_transpose(*w) * *v, h = *start;
  for (int step = 0; step < steps; step++) {
    Activations model = gram * h;
    for (int j = 0; j < FRAMES; j++)
      for (int i = 0; i < PARTS; i++) h[i][j] *= target[i][j] / model[i][j];
  }
  *out = h;
}

static Data v;
static Parts w;
static Activations start, out;

static void run(void) { fit(&out, &start, &w, &v, STEPS); }

int main(int argc, char** argv) {
  fill_f64(&v, sizeof v, 0.1, 1);
  fill_f64(&w, sizeof w, 0.1, 1);
  fill_f64(&start, sizeof start, 0.1, 1);
  run();
  Ref parts = ref_f64(&w, BINS, PARTS), h = ref_f64(&start, PARTS, FRAMES);
  Ref target = ref_mul(ref_transpose(parts), ref_f64(&v, BINS, FRAMES));
  for (int step = 0; step < STEPS; step++) {
    Ref model = ref_mul(ref_transpose(parts), ref_mul(parts, h));
    FOR_EACH(h, i, j) AT(h, i, j) *= AT(target, i, j) / AT(model, i, j);
  }
  return finish(matches_f64("out", &out, h), argc, run);
}
