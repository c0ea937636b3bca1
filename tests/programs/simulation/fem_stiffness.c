// The stiffness matrix of an 8-node hexahedral element in linear elasticity:
// the weighted sum of B^T D B over the quadrature points.
#include "../harness.h"

enum { STRAINS = 6, NODES = 8, DOFS = 3 * NODES, POINTS = 8 };
typedef double StrainOperator MATRIX(STRAINS, DOFS);
typedef double Elasticity MATRIX(STRAINS, STRAINS);
typedef double Stiffness MATRIX(DOFS, DOFS);

KERNEL void element_stiffness(Stiffness* out, const StrainOperator* b,
                              const double* weight, int points,
                              const Elasticity* d) {
  Stiffness k = {};
  for (int p = 0; p < points; p++)
    k += __builtin_matrix_transpose(b[p]) * *d * b[p] * weight[p];
  *out = k;
}

static StrainOperator b[POINTS];
static double weight[POINTS];
static Elasticity d;
static Stiffness k;

static void run(void) { element_stiffness(&k, b, weight, POINTS, &d); }

static void set_isotropic_material(double lambda, double mu) {
  for (int i = 0; i < 3; i++) {
    for (int j = 0; j < 3; j++) d[i][j] = lambda + (i == j ? 2 * mu : 0);
    d[i + 3][i + 3] = mu;
  }
}

static double corner_sign(int corner, int axis) {
  return corner >> axis & 1 ? 1 : -1;
}

// Trilinear shape functions on a box, at the 2x2x2 Gauss points.
static void set_box_geometry(const double half_size[3]) {
  for (int p = 0; p < POINTS; p++) {
    weight[p] = half_size[0] * half_size[1] * half_size[2];
    for (int node = 0; node < NODES; node++) {
      for (int x = 0; x < 3; x++) {
        int y = (x + 1) % 3, z = (x + 2) % 3;
        double slope =
            corner_sign(node, x) / (8 * half_size[x]) *
            (1 + corner_sign(node, y) * corner_sign(p, y) / sqrt(3)) *
            (1 + corner_sign(node, z) * corner_sign(p, z) / sqrt(3));
        b[p][x][3 * node + x] = slope;
        b[p][3 + z][3 * node + y] = slope;
        b[p][3 + y][3 * node + z] = slope;
      }
    }
  }
}

static Ref reference(void) {
  Ref want = ref_zero(DOFS, DOFS), rd = ref_f64(&d, STRAINS, STRAINS);
  for (int p = 0; p < POINTS; p++) {
    Ref bt = ref_transpose(ref_f64(&b[p], STRAINS, DOFS));
    want = ref_add(want, ref_scale(ref_sandwich(bt, rd), weight[p]));
  }
  return want;
}

int main(int argc, char** argv) {
  set_isotropic_material(115.4, 76.9);
  set_box_geometry((const double[]){0.5, 0.8, 1.1});
  run();
  return finish(matches_f64("k", &k, reference()), argc, run);
}
