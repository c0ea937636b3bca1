// The forward pass of a hidden Markov model for several sequences at once,
// rescaled at each step.
#include "../harness.h"

enum { STATES = 14, SEQUENCES = 5, STEPS = 12 };
typedef double Transition MATRIX(STATES, STATES);
typedef double Belief MATRIX(STATES, SEQUENCES);

KERNEL void forward(Belief* out, const Belief* prior, const Transition* a,
                    const Belief* likelihood, int steps) {
  Belief alpha = *prior;
  for (int t = 0; t < steps; t++) {
    alpha = __builtin_matrix_transpose(*a) * alpha;
    for (int s = 0; s < SEQUENCES; s++) {
      double total = 0;
      for (int i = 0; i < STATES; i++)
        total += alpha[i][s] *= likelihood[t][i][s];
      for (int i = 0; i < STATES; i++) alpha[i][s] /= total;
    }
  }
  *out = alpha;
}

static Transition a;
static Belief prior, likelihood[STEPS], out;

static void run(void) { forward(&out, &prior, &a, likelihood, STEPS); }

static Ref reference(void) {
  Ref alpha = ref_f64(&prior, STATES, SEQUENCES);
  for (int t = 0; t < STEPS; t++) {
    Ref seen = ref_f64(&likelihood[t], STATES, SEQUENCES),
        total = ref_zero(1, SEQUENCES);
    alpha = ref_mul(ref_transpose(ref_f64(&a, STATES, STATES)), alpha);
    FOR_EACH(alpha, i, s) AT(total, 0, s) += AT(alpha, i, s) *= AT(seen, i, s);
    FOR_EACH(alpha, i, s) AT(alpha, i, s) /= AT(total, 0, s);
  }
  return alpha;
}

int main(int argc, char** argv) {
  fill_f64(&a, sizeof a, 0, 0.2);
  fill_f64(&prior, sizeof prior, 0, 1);
  fill_f64(likelihood, sizeof likelihood, 0.1, 1);
  run();
  return finish(matches_f64("alpha", &out, reference()), argc, run);
}
