// Tessellates bicubic Bezier patches: U G V^T for each coordinate of each
// patch.
#include "../harness.h"

enum { ALONG = 9, ACROSS = 7, GRIDS = 3 * 8 };
typedef float Control MATRIX(4, 4);
typedef float AlongBasis MATRIX(ALONG, 4);
typedef float AcrossBasis MATRIX(ACROSS, 4);
typedef float Points MATRIX(ALONG, ACROSS);

KERNEL void tessellate(Points* out, const Control* control, int grids,
                       const AlongBasis* u, const AcrossBasis* v) {
  for (int g = 0; g < grids; g++)
    out[g] = *u * control[g] * __builtin_matrix_transpose(*v);
}

static Control control[GRIDS];
static AlongBasis u;
static AcrossBasis v;
static Points points[GRIDS];

static void run(void) { tessellate(points, control, GRIDS, &u, &v); }

static void fill_bernstein(void* basis, int samples) {
  for (int k = 0; k < 4; k++) {
    for (int i = 0; i < samples; i++) {
      double t = (double)i / (samples - 1);
      ((float*)basis)[k * samples + i] =
          (float)((k % 3 ? 3 : 1) * pow(t, k) * pow(1 - t, 3 - k));
    }
  }
}

int main(int argc, char** argv) {
  fill_f32(control, sizeof control, -1, 1);
  fill_bernstein(&u, ALONG);
  fill_bernstein(&v, ACROSS);
  run();
  int ok = 1;
  for (int g = 0; g < GRIDS; g++) {
    Ref half = ref_mul(ref_f32(&u, ALONG, 4), ref_f32(&control[g], 4, 4));
    ok &= matches_f32("points", &points[g],
                      ref_mul(half, ref_transpose(ref_f32(&v, ACROSS, 4))));
  }
  return finish(ok, argc, run);
}
