// The gyration tensor of each residue of a molecule, in the laboratory's frame:
// R X X^T R^T for its atoms X.
#include "../harness.h"

enum { ATOMS = 11, RESIDUES = 24 };
typedef double Rotation MATRIX(3, 3);
typedef double Atoms MATRIX(3, ATOMS);

KERNEL void gyration(Rotation* out, const Rotation* frames, const Atoms* atoms,
                     int residues) {
  for (int i = 0; i < residues; i++) {
    Atoms placed = frames[i] * atoms[i];
    out[i] = placed * __builtin_matrix_transpose(placed) / (double)ATOMS;
  }
}

static Rotation out[RESIDUES], frames[RESIDUES];
static Atoms atoms[RESIDUES];

static void run(void) { gyration(out, frames, atoms, RESIDUES); }

int main(int argc, char** argv) {
  fill_f64(frames, sizeof frames, -1, 1);
  fill_f64(atoms, sizeof atoms, -3, 3);
  run();
  int ok = 1;
  for (int i = 0; i < RESIDUES; i++) {
    Ref x = ref_f64(&atoms[i], 3, ATOMS);
    Ref body = ref_scale(ref_mul(x, ref_transpose(x)), 1.0L / ATOMS);
    ok &= matches_f64("out", &out[i],
                      ref_sandwich(ref_f64(&frames[i], 3, 3), body));
  }
  return finish(ok, argc, run);
}
