// One step of a gated recurrent unit: matrices times vectors, with a rational
// sigmoid.
#include "report.h"

enum { INPUTS = 24, UNITS = 32 };

typedef struct {
  float input[3][UNITS][INPUTS], recurrent[3][UNITS][UNITS], bias[3][UNITS];
} Weights;

static float dot(const float* a, const float* b, int n) {
  float sum = 0;
  for (int i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

static float squash(float x) { return x / (1 + fabsf(x)); }

KERNEL void advance(const Weights* w, const float* x, const float* state,
                    float* next) {
  float gates[2][UNITS], kept[UNITS];
  for (int g = 0; g < 2; g++)
    for (int i = 0; i < UNITS; i++) {
      float sum = w->bias[g][i] + dot(w->input[g][i], x, INPUTS) +
                  dot(w->recurrent[g][i], state, UNITS);
      gates[g][i] = 0.5f + 0.5f * squash(sum);
    }
  for (int i = 0; i < UNITS; i++) kept[i] = gates[1][i] * state[i];
  for (int i = 0; i < UNITS; i++) {
    float sum = w->bias[2][i];
    for (int j = 0; j < INPUTS; j++) sum += w->input[2][i][j] * x[j];
    for (int j = 0; j < UNITS; j++) sum += w->recurrent[2][i][j] * kept[j];
    next[i] = gates[0][i] * state[i] + (1 - gates[0][i]) * squash(sum);
  }
}

static Weights weights;
static float x[INPUTS], state[UNITS], next[UNITS];

static void run(void) { advance(&weights, x, state, next); }

int main(int argc, char** argv) {
  FILL_F32(weights);
  FILL_F32(x);
  FILL_F32(state);
  return report(argc, run, next, sizeof next);
}
