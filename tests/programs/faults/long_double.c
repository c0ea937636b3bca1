// Multiplies a matrix of long double by the identity. Exits 0 when right.
//
// Stock clang 22 on x86-64, -fenable-matrix, -O0 and -O2: wrong result. A
// vector of x86_fp80 packs its elements 10 bytes apart, but the lowering
// addresses columns as if they were 16 bytes apart.
#include <stdio.h>

typedef long double Element;
typedef Element Square __attribute__((matrix_type(3, 3)));

__attribute__((noinline)) void multiply(Square* c, const Square* a,
                                        const Square* b) {
  *c = *a * *b;
}

static Square a, identity, c;

int main(void) {
  for (int i = 0; i < 3; i++) {
    for (int j = 0; j < 3; j++) {
      a[i][j] = (Element)(3 * i + j);
      identity[i][j] = (Element)(i == j);
    }
  }
  multiply(&c, &a, &identity);
  for (int i = 0; i < 3; i++) {
    for (int j = 0; j < 3; j++) {
      if (c[i][j] != (Element)(3 * i + j)) {
        printf("[%d][%d]: got %g, want %d\n", i, j, (double)c[i][j], 3 * i + j);
        return 1;
      }
    }
  }
  return 0;
}
