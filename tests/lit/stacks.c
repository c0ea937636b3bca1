// Loops that get a lane for each item give what the same loops give alone, to
// the bit, however the arrays overlap.
// RUN: %clang -O2 -march=native -ffp-contract=off -Rpass=matlower-stacks %s -lm -o %t 2>&1 | FileCheck %s
// RUN: %t
// RUN: %clang -O2 -ffp-contract=off -Rpass=matlower-stacks %s -lm -o %t 2>&1 | FileCheck %s
// RUN: %t

// CHECK-COUNT-3: the loop does {{4|8|16}} items at once

typedef float Matrix __attribute__((matrix_type(2, 2)));

static inline Matrix over_determinant(Matrix m) {
  float determinant = m[0][0] * m[1][1] - m[0][1] * m[1][0];
  float larger = m[0][0] > m[1][1] ? m[0][0] : m[1][1];
  return m / determinant / larger;
}

// The same in plain C. `out` may be either operand.
static void reference(float* out, const float* a, const float* b, int i) {
  float m[4];
  for (int at = 0; at < 4; at++)
    m[at] = 0 + a[at % 2] * b[at / 2 * 2] + a[at % 2 + 2] * b[at / 2 * 2 + 1];
  m[2] += (float)i;
  float determinant = m[0] * m[3] - m[2] * m[1];
  float larger = m[0] > m[3] ? m[0] : m[3];
  for (int at = 0; at < 4; at++) out[at] = m[at] / determinant / larger;
}

__attribute__((noinline)) void arrays(Matrix* out, const Matrix* a,
                                      const Matrix* shared, int count) {
  for (int i = 0; i < count; i++) {
    Matrix m = a[i] * *shared;
    m[0][1] += (float)i;
    out[i] = over_determinant(m);
  }
}

// From the same start, its stores run ahead of its loads.
__attribute__((noinline)) void spaced(Matrix* out, const Matrix* a, int count) {
  for (long i = 0; i < count; i++) {
    Matrix m = a[i] * a[i];
    m[0][1] += (float)(int)i;
    out[2 * i] = over_determinant(m);
  }
}

typedef struct {
  Matrix a;
  float untouched;
  Matrix b;
} Item;

__attribute__((noinline)) void fields(Item* items, int count) {
  for (int i = 0; i < count; i++) {
    Matrix m = items[i].a * items[i].b;
    m[0][1] += (float)i;
    items[i].b = over_determinant(m);
  }
}

enum { SIZE = 600, MIDDLE = 200 };
static float got[SIZE], want[SIZE];

static void fill(void) {
  for (int i = 0; i < SIZE; i++) got[i] = want[i] = (float)(i * i % 89) + 0.5F;
}

static int differs(void) {
  for (int i = 0; i < SIZE; i++) {
    int are_nan = __builtin_isnan(got[i]) && __builtin_isnan(want[i]);
    if (got[i] != want[i] && !are_nan) return 1;
  }
  return 0;
}

int main(void) {
  for (int count = 0; count <= 40; count++) {
    for (int out = 0; out <= 2 * MIDDLE; out++) {
      for (int shared = MIDDLE + 9; shared < SIZE; shared += 380) {
        fill();
        arrays((Matrix*)(got + out), (Matrix*)(got + MIDDLE),
               (Matrix*)(got + shared), count);
        for (int i = 0; i < count; i++)
          reference(want + out + 4 * i, want + MIDDLE + 4 * i, want + shared, i);
        if (differs()) return 1;
      }
    }
    fill();
    fields((Item*)got, count);
    for (int i = 0; i < count; i++)
      reference(want + 9 * i + 5, want + 9 * i, want + 9 * i + 5, i);
    if (differs()) return 2;
    fill();
    spaced((Matrix*)got, (Matrix*)got, count);
    for (int i = 0; i < count; i++)
      reference(want + 8 * i, want + 4 * i, want + 4 * i, i);
    if (differs()) return 3;
  }
  return 0;
}
