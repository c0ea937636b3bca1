// Two int8 layers as a microcontroller's inference library writes them:
// offsets, a bias, and a fixed-point rescaling with a clamp.
#include "report.h"

enum { BATCH = 8, INPUTS = 64, HIDDEN = 32, CLASSES = 10 };

typedef struct {
  int32_t input_offset, output_offset, multiplier, shift;
} Scaling;

static inline void fully_connected(const Scaling* s, const int8_t* input,
                                   const int8_t* weights, const int32_t* bias,
                                   int8_t* output, int batches, int depth,
                                   int units) {
  for (int b = 0; b < batches; ++b) {
    for (int unit = 0; unit < units; ++unit) {
      int32_t acc = 0;
      for (int d = 0; d < depth; ++d)
        acc += weights[unit * depth + d] *
               (input[b * depth + d] + s->input_offset);
      if (bias) acc += bias[unit];
      acc = (int32_t)(((int64_t)acc * s->multiplier) >> s->shift) +
            s->output_offset;
      if (acc < -128) acc = -128;
      if (acc > 127) acc = 127;
      output[b * units + unit] = (int8_t)acc;
    }
  }
}

typedef struct {
  int8_t first[HIDDEN * INPUTS], second[CLASSES * HIDDEN];
  int32_t first_bias[HIDDEN], second_bias[CLASSES];
} Model;

KERNEL void classify(const Model* model, const int8_t* samples,
                     int8_t* scores) {
  static const Scaling first = {3, -5, 1518500250, 40},
                       second = {5, 0, 1276901417, 39};
  int8_t hidden[BATCH * HIDDEN];
  fully_connected(&first, samples, model->first, model->first_bias, hidden,
                  BATCH, INPUTS, HIDDEN);
  fully_connected(&second, hidden, model->second, model->second_bias, scores,
                  BATCH, HIDDEN, CLASSES);
}

static Model model;
static int8_t samples[BATCH * INPUTS], scores[BATCH * CLASSES];

static void run(void) { classify(&model, samples, scores); }

int main(int argc, char** argv) {
  fill_bytes(model.first, sizeof model.first);
  fill_bytes(model.second, sizeof model.second);
  fill_bytes(samples, sizeof samples);
  for (int i = 0; i < HIDDEN; i++) model.first_bias[i] = 100 * i;
  return report(argc, run, scores, sizeof scores);
}
