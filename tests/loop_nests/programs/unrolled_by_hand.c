// A DSP library's product, whose inner loop takes four terms a trip and has a
// tail.
#include "report.h"

enum { M = 12, K = 18, N = 16 };

static inline void multiply(float* out, const float* a, const float* b,
                            unsigned rows, unsigned depth, unsigned cols) {
  for (unsigned row = 0; row < rows; row++, a += depth)
    for (unsigned col = 0; col < cols; col++) {
      const float *x = a, *y = b + col;
      float sum = 0.0f;
      for (unsigned count = depth >> 2; count > 0; count--) {
        sum += *x++ * *y, y += cols;
        sum += *x++ * *y, y += cols;
        sum += *x++ * *y, y += cols;
        sum += *x++ * *y, y += cols;
      }
      for (unsigned count = depth % 4; count > 0; count--)
        sum += *x++ * *y, y += cols;
      *out++ = sum;
    }
}

KERNEL void mix(float* out, const float* a, const float* b, const float* c) {
  float ab[M * N];
  multiply(ab, a, b, M, K, N);
  multiply(out, ab, c, M, N, N);
}

static float a[M * K], b[K * N], c[N * N], out[M * N];

static void run(void) { mix(out, a, b, c); }

int main(int argc, char** argv) {
  FILL_F32(a);
  FILL_F32(b);
  FILL_F32(c);
  return report(argc, run, out, sizeof out);
}
