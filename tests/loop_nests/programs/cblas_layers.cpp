// Two layers and a Gram matrix through wrappers of CBLAS, in floats. The data are
// small integers, so that no order of summation rounds.
#include <cblas.h>

#include "report.h"

enum { BATCH = 16, INPUTS = 48, HIDDEN = 32, OUTPUTS = 10 };

static void layer(float* y, const float* x, const float* w, const float* bias, int batch, int inputs, int outputs) {
  for (int b = 0; b < batch; b++) memcpy(y + b * outputs, bias, outputs * sizeof *y);
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, batch, outputs, inputs, 1, x, inputs, w, inputs, 1, y, outputs);
}

static struct {
  float x[BATCH * INPUTS], first[HIDDEN * INPUTS], second[OUTPUTS * HIDDEN], bias[HIDDEN];
} in;
static struct {
  float y[BATCH * OUTPUTS], mean[OUTPUTS];
} out;

KERNEL void run(void) {
  float hidden[BATCH * HIDDEN];
  layer(hidden, in.x, in.first, in.bias, BATCH, INPUTS, HIDDEN);
  for (int i = 0; i < BATCH * HIDDEN; i++) hidden[i] = hidden[i] > 0 ? hidden[i] : 0;
  layer(out.y, hidden, in.second, in.bias, BATCH, HIDDEN, OUTPUTS);
  cblas_sgemv(CblasRowMajor, CblasTrans, BATCH, OUTPUTS, 1, out.y, OUTPUTS, in.bias, 1, 0, out.mean, 1);
}

int main(int argc, char** argv) {
  for (size_t i = 0; i < sizeof in / sizeof(float); i++) ((float*)&in)[i] = (float)floor(uniform(-2, 3));
  return report(argc, run, &out, sizeof out);
}
