// A bank of fixed-point filters over frames of 16-bit audio, with 32-bit sums.
#include "../harness.h"

enum { BANDS = 12, TAPS = 24, FRAMES = 10, BLOCKS = 4, ONE = 1 << 10 };
typedef short Taps16 MATRIX(BANDS, TAPS);
typedef short Frames16 MATRIX(TAPS, FRAMES);
typedef short Bands16 MATRIX(BANDS, FRAMES);
typedef int Taps32 MATRIX(BANDS, TAPS);
typedef int Frames32 MATRIX(TAPS, FRAMES);

KERNEL void analyse(Bands16* out, const Taps16* taps, const Frames16* audio,
                    int blocks) {
  for (int b = 0; b < blocks; b++)
    out[b] = (Bands16)((Taps32)*taps * (Frames32)audio[b] / (int)ONE);
}

static Taps16 taps;
static Frames16 audio[BLOCKS];
static Bands16 bands[BLOCKS];

static void run(void) { analyse(bands, &taps, audio, BLOCKS); }

static int check(void) {
  const short *t = (short*)&taps, *in = (short*)audio, *out = (short*)bands;
  for (int frame = 0; frame < BLOCKS * FRAMES; frame++) {
    for (int band = 0; band < BANDS; band++) {
      long sum = 0;
      for (int k = 0; k < TAPS; k++)
        sum += (long)t[k * BANDS + band] * in[frame * TAPS + k];
      if (out[frame * BANDS + band] != sum / ONE) return 0;
    }
  }
  return 1;
}

static void fill_i16(void* data, size_t bytes, double limit) {
  for (size_t i = 0; i < bytes / sizeof(short); i++)
    ((short*)data)[i] = (short)uniform(-limit, limit);
}

int main(int argc, char** argv) {
  fill_i16(&taps, sizeof taps, 64);
  fill_i16(audio, sizeof audio, 16000);
  run();
  return finish(check(), argc, run);
}
