// Takes points to clip space. Nothing is marked restrict.
#include "../harness.h"

enum { POINTS = 256 };
typedef float Transform MATRIX(4, 4);
typedef float Point MATRIX(4, 1);

KERNEL void to_clip_space(Point* out, const Point* points, int count,
                          const Transform* projection, const Transform* view) {
  for (int i = 0; i < count; i++) out[i] = *projection * *view * points[i];
}

static Point out[POINTS], points[POINTS];
static Transform projection, view;

static void run(void) {
  to_clip_space(out, points, POINTS, &projection, &view);
}

int main(int argc, char** argv) {
  fill_f32(points, sizeof points, -1, 1);
  fill_f32(&projection, sizeof projection, -1, 1);
  fill_f32(&view, sizeof view, -1, 1);
  run();
  Ref want = ref_mul(ref_f32(&projection, 4, 4),
                     ref_mul(ref_f32(&view, 4, 4), ref_f32(points, 4, POINTS)));
  return finish(matches_f32("out", out, want), argc, run);
}
