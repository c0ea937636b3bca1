// The gradient on one spectral element: the same differentiation matrix applied
// along each axis of a 7x7x7 block, which is read with three shapes.
#include "../harness.h"

enum { P = 7, PLANE = P * P, BLOCK = P * PLANE };
typedef double Square MATRIX(P, P);

#define LOAD(from, rows, cols) \
  __builtin_matrix_column_major_load(from, rows, cols, rows)
#define STORE __builtin_matrix_column_major_store

KERNEL void gradient(double* dx, double* dy, double* dz, double* u,
                     const Square* d) {
  Square flipped = __builtin_matrix_transpose(*d);
  STORE(*d * LOAD(u, P, PLANE), dx, P);
  for (int z = 0; z < P; z++)
    STORE(LOAD(u + z * PLANE, P, P) * flipped, dy + z * PLANE, P);
  STORE(LOAD(u, PLANE, P) * flipped, dz, PLANE);
}

static double u[BLOCK], dx[BLOCK], dy[BLOCK], dz[BLOCK];
static Square d;

static void run(void) { gradient(dx, dy, dz, u, &d); }

int main(int argc, char** argv) {
  fill_f64(u, sizeof u, -1, 1);
  fill_f64(&d, sizeof d, -1, 1);
  run();
  Ref along = ref_f64(&d, P, P), flipped = ref_transpose(along);
  int ok = matches_f64("dx", dx, ref_mul(along, ref_f64(u, P, PLANE))) &&
           matches_f64("dz", dz, ref_mul(ref_f64(u, PLANE, P), flipped));
  for (int z = 0; z < P; z++)
    ok &= matches_f64("dy", dy + z * PLANE,
                      ref_mul(ref_f64(u + z * PLANE, P, P), flipped));
  return finish(ok, argc, run);
}
