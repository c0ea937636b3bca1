// A quantised dense layer: 8-bit weights and activations, 32-bit accumulation,
// then a fixed-point rescale back to 8 bits.
#include "../harness.h"

enum { OUTPUTS = 16, INPUTS = 32, BATCH = 16 };
typedef signed char Weights8 MATRIX(OUTPUTS, INPUTS);
typedef signed char Input8 MATRIX(INPUTS, BATCH);
typedef signed char Output8 MATRIX(OUTPUTS, BATCH);
typedef int Weights32 MATRIX(OUTPUTS, INPUTS);
typedef int Input32 MATRIX(INPUTS, BATCH);
typedef int Output32 MATRIX(OUTPUTS, BATCH);

// The sums are kept as well, for calibration. DIVISOR is large enough that the
// rescaled values always fit in 8 bits.
enum { DIVISOR = 8192 };

KERNEL void dense(Output8* y, Output32* sums, const Weights8* w,
                  const Input8* x, const Output32* bias) {
  Output32 sum = (Weights32)*w * (Input32)*x + *bias;
  *sums = sum;
  *y = (Output8)(sum / (int)DIVISOR);
}

static Weights8 w;
static Input8 x;
static Output8 y;
static Output32 bias, sums;

static void run(void) { dense(&y, &sums, &w, &x, &bias); }

static int check(void) {
  const signed char *pw = (signed char*)&w, *px = (signed char*)&x,
                    *py = (signed char*)&y;
  for (int j = 0; j < BATCH; j++) {
    for (int i = 0; i < OUTPUTS; i++) {
      int at = j * OUTPUTS + i;
      int64_t want = ((int*)&bias)[at];
      for (int k = 0; k < INPUTS; k++)
        want += (int64_t)pw[k * OUTPUTS + i] * px[j * INPUTS + k];
      if (((int*)&sums)[at] != want || py[at] != want / DIVISOR) {
        fprintf(stderr, "output [%d][%d] is wrong\n", i, j);
        return 0;
      }
    }
  }
  return 1;
}

static void fill_i8(void* data, size_t count) {
  for (size_t i = 0; i < count; i++)
    ((signed char*)data)[i] = (signed char)floor(uniform(-128, 128));
}

int main(int argc, char** argv) {
  fill_i8(&w, sizeof w);
  fill_i8(&x, sizeof x);
  for (int i = 0; i < OUTPUTS * BATCH; i++)
    ((int*)&bias)[i] = (int)uniform(-20000, 20000);
  run();
  return finish(check(), argc, run);
}
