// Reshapes a transposed matrix with memcpy and multiplies the identity by it.
// Exits 0 when right.
//
// Stock clang 22, -O2 -fenable-matrix: wrong result. The transpose is folded
// into the product although the product reads its value with a different shape.
#include <stdio.h>
#include <string.h>

typedef int Wide __attribute__((matrix_type(2, 3)));
typedef int Tall __attribute__((matrix_type(3, 2)));
typedef int Square __attribute__((matrix_type(2, 2)));

__attribute__((noinline)) void apply(Wide* out, const Square* m,
                                     const Wide* a) {
  Tall transposed = __builtin_matrix_transpose(*a);
  Wide reshaped;
  memcpy(&reshaped, &transposed, sizeof reshaped);
  *out = *m * reshaped;
}

static Wide a, out;
static Square identity;

int main(void) {
  static const int input[6] = {0, 1, 2, 3, 4, 5}, want[6] = {0, 2, 4, 1, 3, 5};
  memcpy(&a, input, sizeof a);
  identity[0][0] = identity[1][1] = 1;
  apply(&out, &identity, &a);
  for (int i = 0; i < 6; i++) {
    int got = ((int*)&out)[i];
    if (got != want[i]) {
      printf("element %d: got %d, want %d\n", i, got, want[i]);
      return 1;
    }
  }
  return 0;
}
