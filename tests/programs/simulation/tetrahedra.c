// The stiffness B^T D B of linear tetrahedra, with B and D built in the kernel.
#include "../harness.h"

enum { NODES = 4, DOFS = 3 * NODES, ELEMENTS = 8 };
typedef double Strain MATRIX(6, DOFS);
typedef double Material MATRIX(6, 6);
typedef double Stiffness MATRIX(DOFS, DOFS);
typedef double Gradients[NODES][3];

KERNEL void assemble(Stiffness* k, const Gradients* gradients, int elements,
                     double lambda, double mu) {
  Material d = {};
  for (int i = 0; i < 3; i++) {
    for (int j = 0; j < 3; j++) d[i][j] = lambda;
    d[i][i] += 2 * mu;
    d[3 + i][3 + i] = mu;
  }
  for (int e = 0; e < elements; e++) {
    Strain b = {};
    for (int node = 0; node < NODES; node++) {
      for (int x = 0; x < 3; x++) {
        const int y = (x + 1) % 3;
        b[x][3 * node + x] = b[3 + x][3 * node + y] = gradients[e][node][x];
        b[3 + x][3 * node + x] = gradients[e][node][y];
      }
    }
    k[e] = __builtin_matrix_transpose(b) * d * b;
  }
}

static Stiffness k[ELEMENTS];
static Gradients gradients[ELEMENTS];

static void run(void) { assemble(k, gradients, ELEMENTS, 1.5, 0.75); }

// The same by index notation, with no B or D.
static Ref reference(const Gradients g) {
  Ref want = ref_zero(DOFS, DOFS);
  FOR_EACH(want, row, col) {
    const double *a = g[row / 3], *b = g[col / 3];
    const int i = row % 3, j = col % 3;
    const double dot = a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    AT(want, row, col) =
        1.5 * a[i] * b[j] + 0.75 * (a[j] * b[i] + (i == j ? dot : 0));
  }
  return want;
}

int main(int argc, char** argv) {
  fill_f64(gradients, sizeof gradients, -1, 1);
  run();
  int ok = 1;
  for (int e = 0; e < ELEMENTS; e++)
    ok &= matches_f64("k", &k[e], reference(gradients[e]));
  return finish(ok, argc, run);
}
