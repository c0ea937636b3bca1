// One head of attention in the manner of a single-file inference program:
// buffers behind a struct's pointers, and a softmax between the products.
#include "report.h"

enum { TOKENS = 12, WIDTH = 32, HEAD = 16 };

typedef struct {
  float *q, *k, *v, *scores, *out;
} Buffers;

static void linear(float* out, const float* x, const float* w, int rows,
                   int inputs, int outputs) {
  for (int t = 0; t < rows; t++) {
    const float* row = x + t * inputs;
    for (int o = 0; o < outputs; o++) {
      float value = 0.0f;
      for (int i = 0; i < inputs; i++) value += row[i] * w[o * inputs + i];
      out[t * outputs + o] = value;
    }
  }
}

KERNEL void attend(Buffers* s, const float* x, const float* weights) {
  linear(s->q, x, weights, TOKENS, WIDTH, HEAD);
  linear(s->k, x, weights + HEAD * WIDTH, TOKENS, WIDTH, HEAD);
  linear(s->v, x, weights + 2 * HEAD * WIDTH, TOKENS, WIDTH, HEAD);
  for (int t = 0; t < TOKENS; t++) {
    float* scores = s->scores + t * TOKENS;
    float total = 0;
    for (int u = 0; u < TOKENS; u++) {
      float score = 0;
      for (int i = 0; i < HEAD; i++)
        score += s->q[t * HEAD + i] * s->k[u * HEAD + i];
      scores[u] = expf(score / sqrtf(HEAD));
      total += scores[u];
    }
    float* out = s->out + t * HEAD;
    memset(out, 0, HEAD * sizeof(float));
    for (int u = 0; u < TOKENS; u++) {
      const float weight = scores[u] / total;
      for (int i = 0; i < HEAD; i++) out[i] += weight * s->v[u * HEAD + i];
    }
  }
}

static float x[TOKENS * WIDTH], weights[3 * HEAD * WIDTH],
    store[5][TOKENS * HEAD];
static Buffers buffers = {store[0], store[1], store[2], store[3], store[4]};

static void run(void) { attend(&buffers, x, weights); }

int main(int argc, char** argv) {
  FILL_F32(x);
  FILL_F32(weights);
  return report(argc, run, store, sizeof store);
}
