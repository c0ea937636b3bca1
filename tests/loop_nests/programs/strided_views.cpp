// A training step of one dense layer, on views that carry their sizes and strides.
#include "report.h"

struct View {
  float* data;
  int rows, cols, row_step, col_step;

  float& at(int r, int c) const { return data[r * row_step + c * col_step]; }
  View T() const { return {data, cols, rows, col_step, row_step}; }
};

static void Gemm(float alpha, View a, View b, float beta, View c) {
  for (int i = 0; i < c.rows; ++i)
    for (int j = 0; j < c.cols; ++j) {
      float sum = 0;
      for (int k = 0; k < a.cols; ++k) sum += a.at(i, k) * b.at(k, j);
      c.at(i, j) = beta == 0 ? alpha * sum : alpha * sum + beta * c.at(i, j);
    }
}

constexpr int kBatch = 16, kInputs = 20, kOutputs = 12;

KERNEL void Train(float* weights, float* inputs, const float* targets, float rate, float decay) {
  float errors[kBatch * kOutputs];
  const View x{inputs, kBatch, kInputs, kInputs, 1}, w{weights, kInputs, kOutputs, kOutputs, 1};
  const View e{errors, kBatch, kOutputs, kOutputs, 1};
  Gemm(1, x, w, 0, e);
  for (int i = 0; i < kBatch * kOutputs; ++i) errors[i] -= targets[i];
  Gemm(-rate, x.T(), e, decay, w);
}

static float weights[kInputs * kOutputs], inputs[kBatch * kInputs], targets[kBatch * kOutputs];
static volatile float rate = 0.01f, decay = 0.99f;

static void run() { Train(weights, inputs, targets, rate, decay); }

int main(int argc, char**) {
  FILL_F32(weights);
  FILL_F32(inputs);
  FILL_F32(targets);
  return report(argc, run, weights, sizeof weights);
}
