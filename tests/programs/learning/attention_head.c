// One head of scaled dot-product attention: softmax(Q K^T / sqrt(d)) V.
#include "../harness.h"

enum { TOKENS = 32, DIM = 64 };
typedef float Sequence MATRIX(TOKENS, DIM);
typedef float Scores MATRIX(TOKENS, TOKENS);

KERNEL void attention(Sequence* out, const Sequence* q, const Sequence* k,
                      const Sequence* v) {
  Scores s = *q * __builtin_matrix_transpose(*k) * (1 / sqrtf(DIM));
  for (int i = 0; i < TOKENS; i++) {
    float largest = s[i][0];
    for (int j = 1; j < TOKENS; j++) largest = fmaxf(largest, s[i][j]);
    float sum = 0;
    for (int j = 0; j < TOKENS; j++) {
      s[i][j] = expf(s[i][j] - largest);
      sum += s[i][j];
    }
    for (int j = 0; j < TOKENS; j++) s[i][j] /= sum;
  }
  *out = s * *v;
}

static Sequence q, k, v, out;

static void run(void) { attention(&out, &q, &k, &v); }

static Ref reference(void) {
  Ref s = ref_mul(ref_f32(&q, TOKENS, DIM),
                  ref_transpose(ref_f32(&k, TOKENS, DIM)));
  for (int i = 0; i < TOKENS; i++) {
    long double sum = 0;
    for (int j = 0; j < TOKENS; j++) {
      AT(s, i, j) = expl(AT(s, i, j) / sqrtl(DIM));
      sum += AT(s, i, j);
    }
    for (int j = 0; j < TOKENS; j++) AT(s, i, j) /= sum;
  }
  return ref_mul(s, ref_f32(&v, TOKENS, DIM));
}

int main(int argc, char** argv) {
  fill_f32(&q, sizeof q, -2, 2);
  fill_f32(&k, sizeof k, -2, 2);
  fill_f32(&v, sizeof v, -1, 1);
  run();
  return finish(matches_f32("out", &out, reference()), argc, run);
}
