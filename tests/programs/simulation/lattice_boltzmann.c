// The collision step of a D3Q19 lattice: each cell's populations go to moments,
// relax towards equilibrium, and come back.
#include "../harness.h"

enum { SPEEDS = 19, CELLS = 8, GROUPS = 8 };
typedef float Basis MATRIX(SPEEDS, SPEEDS);
typedef float Cells MATRIX(SPEEDS, CELLS);

KERNEL void collide(Cells* out, const Cells* populations,
                    const Cells* equilibria, int groups,
                    const Basis* to_moments, const Basis* relax_and_return) {
  for (int i = 0; i < groups; i++) {
    Cells excess = *to_moments * populations[i] - equilibria[i];
    out[i] = populations[i] - *relax_and_return * excess;
  }
}

static Basis to_moments, back;
static Cells populations[GROUPS], equilibria[GROUPS], out[GROUPS];

static void run(void) {
  collide(out, populations, equilibria, GROUPS, &to_moments, &back);
}

int main(int argc, char** argv) {
  fill_f32(&to_moments, sizeof to_moments, -1, 1);
  fill_f32(&back, sizeof back, -0.1, 0.1);
  fill_f32(populations, sizeof populations, 0, 1);
  fill_f32(equilibria, sizeof equilibria, 0, 1);
  run();
  Ref all = ref_f32(populations, SPEEDS, CELLS * GROUPS);
  Ref excess = ref_sub(ref_mul(ref_f32(&to_moments, SPEEDS, SPEEDS), all),
                       ref_f32(equilibria, SPEEDS, CELLS * GROUPS));
  Ref want = ref_sub(all, ref_mul(ref_f32(&back, SPEEDS, SPEEDS), excess));
  return finish(matches_f32("out", out, want), argc, run);
}
