// Turns a third-order ambisonic scene with the listener's head, and decodes it
// for ten loudspeakers, a few frames at a time.
#include "../harness.h"

enum { CHANNELS = 16, SPEAKERS = 10, FRAMES = 7, BLOCKS = 12 };
typedef float Rotation MATRIX(CHANNELS, CHANNELS);
typedef float Decoder MATRIX(SPEAKERS, CHANNELS);
typedef float Scene MATRIX(CHANNELS, FRAMES);
typedef float Feeds MATRIX(SPEAKERS, FRAMES);

KERNEL void decode(Feeds* out, const Scene* scene, int blocks,
                   const Decoder* decoder, const Rotation* head, float gain) {
  for (int i = 0; i < blocks; i++)
    out[i] = *decoder * (*head * scene[i]) * gain;
}

static Feeds out[BLOCKS];
static Scene scene[BLOCKS];
static Decoder decoder;
static Rotation head;

static void run(void) { decode(out, scene, BLOCKS, &decoder, &head, 0.5F); }

int main(int argc, char** argv) {
  fill_f32(scene, sizeof scene, -1, 1);
  fill_f32(&decoder, sizeof decoder, -0.3, 0.3);
  fill_f32(&head, sizeof head, -0.5, 0.5);
  run();
  Ref both = ref_mul(ref_f32(&decoder, SPEAKERS, CHANNELS),
                     ref_f32(&head, CHANNELS, CHANNELS));
  Ref want = ref_mul(both, ref_f32(scene, CHANNELS, FRAMES * BLOCKS));
  return finish(matches_f32("out", out, ref_scale(want, 0.5)), argc, run);
}
