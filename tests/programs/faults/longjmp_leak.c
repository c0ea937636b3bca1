// Leaves functions whose temporaries are too large for the stack by longjmp,
// which must leak nothing that the source did not allocate. Exits 0 when right.
#include <malloc.h>
#include <setjmp.h>
#include <stdio.h>

typedef float Matrix __attribute__((matrix_type(260, 260)));

static jmp_buf handler;
static Matrix x, y;
static Matrix* volatile to = &x;
static Matrix* volatile from = &y;
static volatile int calls_left;

__attribute__((noinline)) void check(void) {
  if (calls_left-- == 0) longjmp(handler, 1);
}

__attribute__((noinline)) void between_statements(Matrix* c, const Matrix* a) {
  for (int i = 0; i < 2; i++) {
    check();
    *c = __builtin_matrix_transpose(*a) + 1;
  }
  check();
}

__attribute__((noinline)) void while_live(Matrix* c, const Matrix* a) {
  const Matrix sum = *a + 1;
  check();
  *c = __builtin_matrix_transpose(*a);
  check();
  *c += sum;
}

int main(void) {
  for (volatile int i = 0; i < 80; i++) {
    calls_left = i / 2 % 4;
    x[5][7] = 0;
    if (setjmp(handler) != 0) continue;
    (i % 2 ? between_statements : while_live)(to, from);
    if (x[5][7] != 1) return 1;
  }
  // Its successor is missing from older C libraries.
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
  const struct mallinfo heap = mallinfo();
  printf("%d bytes in use\n", heap.uordblks + heap.hblkhd);
  return heap.uordblks + heap.hblkhd > 200000;
}
