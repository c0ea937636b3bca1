// The overlap of two matrix product states, contracted one site at a time.
#include "../harness.h"

enum { BOND = 14, STATES = 2, SITES = 6 };
typedef double Bond MATRIX(BOND, BOND);
typedef Bond Site[STATES];

KERNEL void contract(Bond* out, const Bond* edge, const Site* bra,
                     const Site* ket, int sites) {
  Bond left = *edge;
  for (int site = 0; site < sites; site++) {
    Bond next = {};
    for (int s = 0; s < STATES; s++)
      next += __builtin_matrix_transpose(bra[site][s]) * (left * ket[site][s]);
    left = next;
  }
  *out = left;
}

static Site bra[SITES], ket[SITES];
static Bond edge, out;

static void run(void) { contract(&out, &edge, bra, ket, SITES); }

int main(int argc, char** argv) {
  fill_f64(bra, sizeof bra, -0.4, 0.4);
  fill_f64(ket, sizeof ket, -0.4, 0.4);
  fill_f64(&edge, sizeof edge, -1, 1);
  run();
  Ref left = ref_f64(&edge, BOND, BOND);
  for (int site = 0; site < SITES; site++) {
    Ref next = ref_zero(BOND, BOND);
    for (int s = 0; s < STATES; s++) {
      Ref half =
          ref_mul(ref_transpose(ref_f64(&bra[site][s], BOND, BOND)), left);
      next = ref_add(next, ref_mul(half, ref_f64(&ket[site][s], BOND, BOND)));
    }
    left = next;
  }
  return finish(matches_f64("out", &out, left), argc, run);
}
