// Spatial inertias carried up a chain, X' I X with 6x6 matrices, and a cloud of
// points turned by one 4x4 matrix.
#include "report.h"

enum { LINKS = 7, POINTS = 50 };

typedef struct {
  double m[6][6];
} Mat6;

static Mat6 times(Mat6 a, Mat6 b) {
  Mat6 c;
  for (int i = 0; i < 6; i++)
    for (int j = 0; j < 6; j++) {
      c.m[i][j] = 0;
      for (int k = 0; k < 6; k++) c.m[i][j] += a.m[i][k] * b.m[k][j];
    }
  return c;
}

static Mat6 transposed(Mat6 a) {
  for (int i = 0; i < 6; i++)
    for (int j = 0; j < i; j++) {
      const double kept = a.m[i][j];
      a.m[i][j] = a.m[j][i], a.m[j][i] = kept;
    }
  return a;
}

KERNEL void compose(Mat6* total, const Mat6* inertia, const Mat6* x) {
  total[LINKS - 1] = inertia[LINKS - 1];
  for (int link = LINKS - 1; link > 0; link--) {
    const Mat6 moved = times(transposed(x[link]), times(total[link], x[link]));
    for (int i = 0; i < 6; i++)
      for (int j = 0; j < 6; j++)
        total[link - 1].m[i][j] = inertia[link - 1].m[i][j] + moved.m[i][j];
  }
}

KERNEL void turn(float out[POINTS][4], float m[4][4], float in[POINTS][4]) {
  for (int p = 0; p < POINTS; p++)
    for (int i = 0; i < 4; i++) {
      float sum = 0;
      for (int k = 0; k < 4; k++) sum += m[i][k] * in[p][k];
      out[p][i] = sum;
    }
}

static Mat6 inertia[LINKS], x[LINKS];
static float pose[4][4], cloud[POINTS][4];
static struct {
  Mat6 total[LINKS];
  float cloud[POINTS][4];
} out;

static void run(void) {
  compose(out.total, inertia, x);
  turn(out.cloud, pose, cloud);
}

int main(int argc, char** argv) {
  FILL_F64(inertia);
  FILL_F64(x);
  FILL_F32(pose);
  FILL_F32(cloud);
  return report(argc, run, &out, sizeof out);
}
