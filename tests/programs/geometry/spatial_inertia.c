// The composite rigid body algorithm for a serial robot arm, in 6-D spatial
// algebra: accumulate X^T I X towards the base and form the joint-space mass
// matrix.
#include "../harness.h"

enum { LINKS = 7 };
typedef double Spatial MATRIX(6, 6);
typedef double SpatialVector MATRIX(6, 1);
typedef double MassMatrix MATRIX(LINKS, LINKS);

typedef struct {
  Spatial from_parent, inertia;
  SpatialVector axis;
} Link;

static double dot(SpatialVector a, SpatialVector b) {
  return (__builtin_matrix_transpose(a) * b)[0][0];
}

KERNEL void mass_matrix(MassMatrix* h, const Link* links) {
  Spatial composite = links[LINKS - 1].inertia;
  for (int i = LINKS - 1; i >= 0; i--) {
    SpatialVector force = composite * links[i].axis;
    (*h)[i][i] = dot(links[i].axis, force);
    for (int j = i - 1; j >= 0; j--) {
      force = __builtin_matrix_transpose(links[j + 1].from_parent) * force;
      (*h)[i][j] = (*h)[j][i] = dot(links[j].axis, force);
    }
    if (i > 0) {
      Spatial x = links[i].from_parent;
      composite =
          links[i - 1].inertia + __builtin_matrix_transpose(x) * composite * x;
    }
  }
}

static Link links[LINKS];
static MassMatrix h;

static void run(void) { mass_matrix(&h, links); }

// An independent route: the sum of J^T I J over the links' Jacobians.
static Ref reference(void) {
  Ref jacobian = ref_zero(6, LINKS), want = ref_zero(LINKS, LINKS);
  for (int i = 0; i < LINKS; i++) {
    Ref axis = ref_f64(&links[i].axis, 6, 1);
    jacobian = ref_mul(ref_f64(&links[i].from_parent, 6, 6), jacobian);
    for (int row = 0; row < 6; row++) AT(jacobian, row, i) = AT(axis, row, 0);
    want = ref_add(want, ref_sandwich(ref_transpose(jacobian),
                                      ref_f64(&links[i].inertia, 6, 6)));
  }
  return want;
}

int main(int argc, char** argv) {
  for (Link* link = links; link < links + LINKS; link++) {
    fill_f64(&link->from_parent, sizeof link->from_parent, -0.7, 0.7);
    fill_spd_f64(&link->inertia, 6, 2);
    fill_f64(&link->axis, sizeof link->axis, -1, 1);
  }
  run();
  return finish(matches_f64("h", &h, reference()), argc, run);
}
