// Combines the complex samples of 16 antennas into 4 streams, for each
// subcarrier.
#include "../harness.h"

enum { ANTENNAS = 16, STREAMS = 4, SYMBOLS = 14, CARRIERS = 12 };
typedef float Weights MATRIX(ANTENNAS, STREAMS);
typedef float Samples MATRIX(ANTENNAS, SYMBOLS);
typedef float Streams MATRIX(STREAMS, SYMBOLS);

// Index 0 is the real part, and 1 the imaginary one.
typedef struct {
  Weights weights[2];
  Samples samples[2];
} Carrier;

KERNEL void combine(Streams (*out)[2], const Carrier* carriers, int count) {
  for (int i = 0; i < count; i++) {
    const Weights* w = carriers[i].weights;
    const Samples* x = carriers[i].samples;
    out[i][0] = __builtin_matrix_transpose(w[0]) * x[0] +
                __builtin_matrix_transpose(w[1]) * x[1];
    out[i][1] = __builtin_matrix_transpose(w[0]) * x[1] -
                __builtin_matrix_transpose(w[1]) * x[0];
  }
}

static Carrier carriers[CARRIERS];
static Streams out[CARRIERS][2];

static void run(void) { combine(out, carriers, CARRIERS); }

static Ref part(const Carrier* carrier, int of_weights, int of_samples) {
  return ref_mul(
      ref_transpose(ref_f32(&carrier->weights[of_weights], ANTENNAS, STREAMS)),
      ref_f32(&carrier->samples[of_samples], ANTENNAS, SYMBOLS));
}

int main(int argc, char** argv) {
  fill_f32(carriers, sizeof carriers, -1, 1);
  run();
  int ok = 1;
  for (int i = 0; i < CARRIERS; i++) {
    const Carrier* c = &carriers[i];
    ok &=
        matches_f32("real", &out[i][0], ref_add(part(c, 0, 0), part(c, 1, 1)));
    ok &= matches_f32("imaginary", &out[i][1],
                      ref_sub(part(c, 0, 1), part(c, 1, 0)));
  }
  return finish(ok, argc, run);
}
