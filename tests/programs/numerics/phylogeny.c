// Felsenstein's pruning along a ladder of species: the likelihoods of 20 amino
// acids at a few sites pass up each branch, and multiply where branches meet.
#include "../harness.h"

enum { ACIDS = 20, SITES = 6, SPECIES = 5 };
typedef float Branch MATRIX(ACIDS, ACIDS);
typedef float Likelihoods MATRIX(ACIDS, SITES);

KERNEL void prune(Likelihoods* root, const Likelihoods* tips,
                  const Branch* to_tip, const Branch* to_parent, int species) {
  Likelihoods below = tips[0];
  for (int s = 1; s < species; s++) {
    Likelihoods left = to_parent[s] * below, right = to_tip[s] * tips[s];
    for (int site = 0; site < SITES; site++) {
      for (int acid = 0; acid < ACIDS; acid++)
        below[acid][site] = left[acid][site] * right[acid][site];
    }
  }
  *root = below;
}

static Likelihoods root, tips[SPECIES];
static Branch to_tip[SPECIES], to_parent[SPECIES];

static void run(void) { prune(&root, tips, to_tip, to_parent, SPECIES); }

int main(int argc, char** argv) {
  fill_f32(tips, sizeof tips, 0, 1);
  fill_f32(to_tip, sizeof to_tip, 0, 0.1);
  fill_f32(to_parent, sizeof to_parent, 0, 0.1);
  run();
  Ref below = ref_f32(&tips[0], ACIDS, SITES);
  for (int s = 1; s < SPECIES; s++) {
    Ref right = ref_mul(ref_f32(&to_tip[s], ACIDS, ACIDS),
                        ref_f32(&tips[s], ACIDS, SITES));
    below = ref_mul(ref_f32(&to_parent[s], ACIDS, ACIDS), below);
    FOR_EACH(below, i, j) AT(below, i, j) *= AT(right, i, j);
  }
  return finish(matches_f32("root", &root, below), argc, run);
}
