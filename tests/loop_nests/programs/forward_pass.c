// The forward pass of a hidden Markov model and a few steps of a power
// iteration, with buffers that change places.
#include "report.h"

enum { STATES = 16, STEPS = 12, SYMBOLS = 4, N = 24 };

static double transition[STATES][STATES], emission[SYMBOLS][STATES],
    forward[STEPS][STATES];
static float links[N][N], ranks[2][N];

KERNEL void filter(const unsigned char* seen) {
  for (int t = 1; t < STEPS; t++) {
    double total = 0;
    for (int j = 0; j < STATES; j++) {
      double sum = 0;
      for (int i = 0; i < STATES; i++)
        sum += forward[t - 1][i] * transition[i][j];
      forward[t][j] = sum * emission[seen[t] % SYMBOLS][j];
      total += forward[t][j];
    }
    for (int j = 0; j < STATES; j++) forward[t][j] /= total;
  }
}

KERNEL void rank(float* from, float* to) {
  for (int i = 0; i < N; i++) from[i] = 1.0f / N;
  for (int step = 0; step < 8; step++) {
    for (int i = 0; i < N; i++) {
      to[i] = 0.15f / N;
      for (int j = 0; j < N; j++) to[i] += 0.85f * links[i][j] * from[j];
    }
    float* old = from;
    from = to, to = old;
  }
}

static unsigned char seen[STEPS];

static void run(void) {
  filter(seen);
  rank(ranks[0], ranks[1]);
  forward[STEPS - 1][0] += ranks[0][3];
}

int main(int argc, char** argv) {
  fill_f64(transition, sizeof transition, 0, 1);
  fill_f64(emission, sizeof emission, 0, 1);
  fill_f64(forward, sizeof forward, 0, 1);
  fill_f32(links, sizeof links, 0, 0.1);
  fill_bytes(seen, sizeof seen);
  return report(argc, run, forward, sizeof forward);
}
