// McWeeny's purification of a density matrix in a non-orthogonal basis:
// P = 3 P S P - 2 P S P S P.
#include "../harness.h"

enum { ORBITALS = 13, ROUNDS = 3 };
typedef double Square MATRIX(ORBITALS, ORBITALS);

KERNEL void purify(Square* out, const Square* guess, const Square* overlap,
                   int rounds) {
  Square p = *guess;
  for (int round = 0; round < rounds; round++) {
    Square ps = p * *overlap, psp = ps * p;
    p = psp * 3.0 - ps * psp * 2.0;
  }
  *out = p;
}

static Square out, guess, overlap;

static void run(void) { purify(&out, &guess, &overlap, ROUNDS); }

int main(int argc, char** argv) {
  fill_spd_f64(&guess, ORBITALS, 0.5);
  fill_spd_f64(&overlap, ORBITALS, 0.6);
  run();
  Ref p = ref_f64(&guess, ORBITALS, ORBITALS);
  Ref s = ref_f64(&overlap, ORBITALS, ORBITALS);
  for (int round = 0; round < ROUNDS; round++) {
    Ref psp = ref_mul(p, ref_mul(s, p));
    p = ref_sub(ref_scale(psp, 3), ref_scale(ref_mul(psp, ref_mul(s, p)), 2));
  }
  return finish(matches_f64("out", &out, p), argc, run);
}
