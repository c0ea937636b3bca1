// Changes the rounding mode between matrix operations, and looks at the
// exception flags. Exits 0 when right.
//
// An operation moved to its user would round the wrong way, and one on the
// padding of a register would raise exceptions that the program never caused.
#include <fenv.h>
#include <math.h>
#include <stdio.h>

#pragma float_control(precise, on)
#pragma STDC FENV_ACCESS ON

enum { N = 15 };
typedef float Square __attribute__((matrix_type(N, N)));
// LLVM's back end can't compile arithmetic on a vector this wide.
typedef float Large __attribute__((matrix_type(256, 256)));

__attribute__((noinline)) void rounding_gap(Large* out, const Large* a) {
  fesetround(FE_UPWARD);
  Large high = *a / 3.0f;
  fesetround(FE_DOWNWARD);
  Large low = *a / 3.0f;
  fesetround(FE_TONEAREST);
  *out = high - low;
}

__attribute__((noinline)) void scale_product(Square* out, const Square* a,
                                             const Square* b, float s) {
  *out = *a * *b * s;
}

static Large ones, gap;
static Square a, b, c;

int main(void) {
  ones += 1.0f;
  rounding_gap(&gap, &ones);
  a += 1.0f;
  b += INFINITY;
  feclearexcept(FE_ALL_EXCEPT);
  scale_product(&c, &a, &b, INFINITY);
  int raised = fetestexcept(FE_ALL_EXCEPT);
  if (gap[255][255] != 0x1p-25f || c[N - 1][N - 1] != INFINITY || raised != 0) {
    printf("gap %a, product %g, exceptions %#x\n", gap[255][255],
           c[N - 1][N - 1], raised);
    return 1;
  }
  return 0;
}
