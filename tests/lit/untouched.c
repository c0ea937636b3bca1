// Ordinary SIMD code compiles to the same bytes with and without the plugin.
// RUN: clang -O0 -c %s -o %t.stock.o && %clang -O0 -c %s -o %t.o && cmp %t.stock.o %t.o
// RUN: clang -fenable-matrix -O2 -g -c %s -o %t.stock.o && %clang -O2 -g -c %s -o %t.o && cmp %t.stock.o %t.o

typedef float Floats __attribute__((vector_size(256), aligned(4)));

static __attribute__((noinline)) Floats twice(Floats a) { return a + a; }

void update(Floats* a, int i, float x) {
  (*a)[i] = x;
  *a = twice(*a);
}
