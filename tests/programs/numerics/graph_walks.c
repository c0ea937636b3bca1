// Counts the walks of up to five edges between each pair of nodes of a graph.
#include "../harness.h"

enum { NODES = 18, EDGES = 5 };
typedef int Counts MATRIX(NODES, NODES);

KERNEL void count_walks(Counts* out, const Counts* adjacent) {
  Counts power = *adjacent, total = power;
  for (int length = 2; length <= EDGES; length++) {
    power = power * *adjacent;
    total += power;
  }
  *out = total;
}

static Counts adjacent, out;

static void run(void) { count_walks(&out, &adjacent); }

int main(int argc, char** argv) {
  Ref graph = ref_zero(NODES, NODES), got = ref_zero(NODES, NODES);
  FOR_EACH(graph, i, j) AT(graph, i, j) = adjacent[i][j] = uniform(0, 1) < 0.3;
  run();
  FOR_EACH(got, i, j) AT(got, i, j) = out[i][j];
  Ref total = graph;
  for (int length = 2; length <= EDGES; length++)
    total = ref_add(graph, ref_mul(graph, total));
  return finish(matches("out", got, total, 0), argc, run);
}
