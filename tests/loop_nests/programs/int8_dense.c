// An int8 layer with 32-bit sums, and a bank of 16-bit filters, with no helper.
#include "report.h"

enum { ROWS = 16, DEPTH = 48, UNITS = 24, TAPS = 20, BANDS = 16, FRAMES = 12 };

KERNEL void dense(int32_t out[ROWS][UNITS], int8_t in[ROWS][DEPTH],
                  int8_t weights[DEPTH][UNITS], const int32_t* bias) {
  for (int r = 0; r < ROWS; r++)
    for (int u = 0; u < UNITS; u++) {
      int32_t sum = bias[u];
      for (int d = 0; d < DEPTH; d++) sum += (int32_t)in[r][d] * weights[d][u];
      out[r][u] = sum > 0 ? sum : 0;
    }
}

KERNEL void bands(int16_t* out, const int16_t* frames, const int16_t* taps) {
  for (int f = 0; f < FRAMES; f++)
    for (int b = 0; b < BANDS; b++) {
      int32_t sum = 1 << 14;
      for (int t = 0; t < TAPS; t++)
        sum += frames[f * TAPS + t] * taps[b * TAPS + t];
      *out++ = (int16_t)(sum >> 15);
    }
}

static int8_t in[ROWS][DEPTH], weights[DEPTH][UNITS];
static int32_t bias[UNITS];
static int16_t frames[FRAMES * TAPS], taps[BANDS * TAPS];
static struct {
  int32_t dense[ROWS][UNITS];
  int16_t bands[FRAMES * BANDS];
} out;

static void run(void) {
  dense(out.dense, in, weights, bias);
  bands(out.bands, frames, taps);
}

int main(int argc, char** argv) {
  fill_bytes(in, sizeof in);
  fill_bytes(weights, sizeof weights);
  fill_bytes(frames, sizeof frames);
  for (int i = 0; i < BANDS * TAPS; i++)
    taps[i] = (int16_t)uniform(-3000, 3000);
  return report(argc, run, &out, sizeof out);
}
