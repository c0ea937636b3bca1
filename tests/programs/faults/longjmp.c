// Keeps a matrix across setjmp while later code computes others, then jumps
// back and uses it. Exits 0 when right.
//
// The control flow graph doesn't show the jump, so the kept matrix looks dead
// on the way to longjmp, and its memory free for reuse.
#include <setjmp.h>
#include <stdio.h>

enum { N = 16 };
typedef double Square __attribute__((matrix_type(N, N)));

static jmp_buf retry;

__attribute__((noinline)) void attempt(Square* restrict out,
                                       Square* restrict work) {
  const Square kept = *work + 1;
  if (setjmp(retry) != 0) {
    *out = kept;
    return;
  }
  *work = *work * *work * *work * *work;
  longjmp(retry, 1);
}

static Square out, work;

int main(void) {
  work += 2;
  attempt(&out, &work);
  for (int i = 0; i < N * N; i++) {
    double got = ((double*)&out)[i];
    if (got != 3) {
      printf("element %d: got %g, want 3\n", i, got);
      return 1;
    }
  }
  return 0;
}
