// The 8x8 cosine transform of each block of an image, with a table and a
// quantiser.
#include "report.h"

enum { SIDE = 8, WIDTH = 64, HEIGHT = 16 };

static float basis[SIDE][SIDE], steps[SIDE][SIDE];

KERNEL void transform(float* out, const uint8_t* image) {
  for (int top = 0; top < HEIGHT; top += SIDE)
    for (int left = 0; left < WIDTH; left += SIDE) {
      float block[SIDE][SIDE], half[SIDE][SIDE];
      for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
          block[y][x] = image[(top + y) * WIDTH + left + x] - 128.0f;
      for (int u = 0; u < SIDE; u++)
        for (int x = 0; x < SIDE; x++) {
          float sum = 0;
          for (int y = 0; y < SIDE; y++) sum += basis[u][y] * block[y][x];
          half[u][x] = sum;
        }
      for (int u = 0; u < SIDE; u++)
        for (int v = 0; v < SIDE; v++) {
          float sum = 0;
          for (int x = 0; x < SIDE; x++) sum += half[u][x] * basis[v][x];
          *out++ = sum * steps[u][v];
        }
    }
}

static uint8_t image[WIDTH * HEIGHT];
static float out[WIDTH * HEIGHT];

static void run(void) { transform(out, image); }

int main(int argc, char** argv) {
  FILL_F32(basis);
  FILL_F32(steps);
  fill_bytes(image, sizeof image);
  return report(argc, run, out, sizeof out);
}
