// The prediction step of a 15-state inertial navigation filter, in place:
// x = F x, P = F P F^T + Q.
#include "../harness.h"

enum { STATES = 15 };
typedef double Square MATRIX(STATES, STATES);
typedef double State MATRIX(STATES, 1);

typedef struct {
  State x;
  Square p;
} Filter;

KERNEL void predict(Filter* filter, const Square* f, const Square* q) {
  filter->x = *f * filter->x;
  filter->p = *f * filter->p * __builtin_matrix_transpose(*f) + *q;
}

static Filter filter;
static Square f, q;

static void run(void) { predict(&filter, &f, &q); }

// Rows are positive and sum to 1, so that over repeated steps x tends to a
// non-zero constant and P grows only linearly.
static void fill_transition(double* m) {
  fill_f64(m, sizeof(Square), 0, 0.02);
  for (int i = 0; i < STATES; i++) {
    double others = 0;
    for (int j = 0; j < STATES; j++) others += j == i ? 0 : m[j * STATES + i];
    m[i * STATES + i] = 1 - others;
  }
}

int main(int argc, char** argv) {
  fill_transition((double*)&f);
  fill_spd_f64(&q, STATES, 0.01);
  fill_spd_f64(&filter.p, STATES, 1);
  fill_f64(&filter.x, sizeof filter.x, 1, 2);

  Ref rf = ref_f64(&f, STATES, STATES), rq = ref_f64(&q, STATES, STATES);
  Ref x = ref_f64(&filter.x, STATES, 1), p = ref_f64(&filter.p, STATES, STATES);
  for (int step = 0; step < 3; step++) {
    x = ref_mul(rf, x);
    p = ref_add(ref_sandwich(rf, p), rq);
    run();
  }
  return finish(
      matches_f64("x", &filter.x, x) && matches_f64("p", &filter.p, p), argc,
      run);
}
