// The kernel of tests/programs/learning/attention_head.c, on plain
// column-major arrays, with the loops in the order that vectorises.
#include <math.h>
#include <string.h>

enum { TOKENS = 32, DIM = 64 };
typedef float Column[TOKENS];

void attention(Column* restrict out, const Column* q, const Column* k,
               const Column* v) {
  Column s[TOKENS] = {0};
  for (int j = 0; j < TOKENS; j++) {
    for (int d = 0; d < DIM; d++)
      for (int i = 0; i < TOKENS; i++) s[j][i] += q[d][i] * k[d][j];
    for (int i = 0; i < TOKENS; i++) s[j][i] *= 1 / sqrtf(DIM);
  }
  for (int i = 0; i < TOKENS; i++) {
    float largest = s[0][i];
    for (int j = 1; j < TOKENS; j++) largest = fmaxf(largest, s[j][i]);
    float sum = 0;
    for (int j = 0; j < TOKENS; j++) {
      s[j][i] = expf(s[j][i] - largest);
      sum += s[j][i];
    }
    for (int j = 0; j < TOKENS; j++) s[j][i] /= sum;
  }
  memset(out, 0, DIM * sizeof *out);
  for (int d = 0; d < DIM; d++)
    for (int j = 0; j < TOKENS; j++)
      for (int i = 0; i < TOKENS; i++) out[d][i] += s[j][i] * v[d][j];
}
