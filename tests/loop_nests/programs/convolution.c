// A convolution over time with several channels, and a 3x3 one over a small
// image.
#include "report.h"

enum { TIME = 24, TAPS = 5, CHANNELS = 8, FILTERS = 16, SIDE = 6 };

KERNEL void over_time(float out[TIME][FILTERS],
                      float in[TIME + TAPS - 1][CHANNELS],
                      float w[TAPS][CHANNELS][FILTERS], const float* bias) {
  for (int t = 0; t < TIME; t++)
    for (int f = 0; f < FILTERS; f++) {
      float sum = bias[f];
      for (int tap = 0; tap < TAPS; tap++)
        for (int c = 0; c < CHANNELS; c++) sum += in[t + tap][c] * w[tap][c][f];
      out[t][f] = fmaxf(sum, 0);
    }
}

KERNEL void over_image(float out[SIDE][SIDE][FILTERS],
                       float in[SIDE + 2][SIDE + 2][CHANNELS],
                       float w[FILTERS][3][3][CHANNELS]) {
  for (int y = 0; y < SIDE; y++)
    for (int x = 0; x < SIDE; x++)
      for (int f = 0; f < FILTERS; f++) {
        out[y][x][f] = 0;
        for (int dy = 0; dy < 3; dy++)
          for (int dx = 0; dx < 3; dx++)
            for (int c = 0; c < CHANNELS; c++)
              out[y][x][f] += in[y + dy][x + dx][c] * w[f][dy][dx][c];
      }
}

static struct {
  float series[TIME + TAPS - 1][CHANNELS], taps[TAPS][CHANNELS][FILTERS],
      bias[FILTERS];
  float image[SIDE + 2][SIDE + 2][CHANNELS], filters[FILTERS][3][3][CHANNELS];
} in;
static struct {
  float series[TIME][FILTERS], image[SIDE][SIDE][FILTERS];
} out;

static void run(void) {
  over_time(out.series, in.series, in.taps, in.bias);
  over_image(out.image, in.image, in.filters);
}

int main(int argc, char** argv) {
  FILL_F32(in);
  return report(argc, run, &out, sizeof out);
}
